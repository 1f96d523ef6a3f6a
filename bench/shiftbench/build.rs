//! Sets the run path of `shiftbench-torch`, and embeds the commit that records store as provenance.

use std::{env, path::Path, process::Command};

fn main() {
    // The variable is set only with the feature `torch`.
    if let Ok(library_directory) = env::var("DEP_SHIFTBENCH_BACKEND_RPATH") {
        // An installed program finds libtorch through a link beside it; see `xtask/src/install.rs`.
        let run_path = format!("$ORIGIN/../lib/shiftbench/libtorch/lib:{library_directory}");
        println!("cargo::rustc-link-arg-bin=shiftbench-torch=-Wl,-rpath,{run_path}");
        println!("cargo::rustc-link-arg-tests=-Wl,-rpath,{library_directory}");
    }
    println!("cargo::rerun-if-changed=build.rs");

    let commit = run_git(&["rev-parse", "--short=12", "HEAD"]).unwrap_or_default();
    println!("cargo::rustc-env=SHIFTBENCH_COMMIT={commit}");
    if let Some(reflog) = run_git(&["rev-parse", "--git-path", "logs/HEAD"])
        && Path::new(&reflog).exists()
    {
        println!("cargo::rerun-if-changed={reflog}");
    }
}

/// Returns the trimmed output of a git command, or `None` outside a repository.
fn run_git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
