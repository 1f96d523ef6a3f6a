//! Installs the executables in `PREFIX/bin`, and a link to libtorch where their run path points.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};

use crate::{process::run_command, provision::provision_libtorch};

pub const EXECUTABLES: [&str; 2] = ["shiftbench-torch", "shiftbench"];
/// The start of the run path that `bench/shiftbench/build.rs` sets. The build machine's libtorch
/// follows the colon.
const RUN_PATH_PREFIX: &[u8] = b"$ORIGIN/../lib/shiftbench/libtorch/lib:";

/// Parses `--prefix DIR`, or no arguments.
pub fn parse_prefix(arguments: &[OsString], default: Option<PathBuf>) -> Result<PathBuf> {
    match arguments {
        [] => default.context("there is no home directory; give --prefix DIR"),
        [flag, directory] if flag == "--prefix" => Ok(path::absolute(directory)?),
        _ => bail!("the only option is --prefix DIR, which puts the program in DIR/bin"),
    }
}

/// Copies an executable without the build machine's libtorch in its run path. On another machine,
/// any user could control that directory.
pub fn copy_relocatable(source: &Path, destination: &Path) -> Result<()> {
    let mut bytes =
        fs::read(source).with_context(|| format!("cannot read {}", source.display()))?;
    if let Some(start) =
        bytes.windows(RUN_PATH_PREFIX.len()).position(|text| text == RUN_PATH_PREFIX)
    {
        bytes[start + RUN_PATH_PREFIX.len() - 1] = 0;
    }
    fs::write(destination, bytes)
        .and_then(|()| fs::set_permissions(destination, PermissionsExt::from_mode(0o755)))
        .with_context(|| format!("cannot write {}", destination.display()))
}

/// Installs the executables of `source_directory`. An earlier installation is replaced only if the
/// new one starts.
pub fn install_executables(source_directory: &Path, prefix: &Path) -> Result<()> {
    let libtorch = provision_libtorch()?;
    let bin_directory = prefix.join("bin");
    let lib_directory = prefix.join("lib/shiftbench");
    for directory in [&bin_directory, &lib_directory] {
        fs::create_dir_all(directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
    }
    let get_staged_path = |name: &str| bin_directory.join(format!(".{name}.partial"));
    for name in EXECUTABLES {
        let staged_path = get_staged_path(name);
        copy_relocatable(&source_directory.join(name), &staged_path)?;
        run_command(
            Command::new(&staged_path)
                .arg("--version")
                .env("LD_LIBRARY_PATH", libtorch.join("lib"))
                .stdout(Stdio::null()),
        )
        .inspect_err(|_| _ = fs::remove_file(&staged_path))
        .with_context(|| {
            format!(
                "{name} does not start with {}; if it was built with CUDA, set SHIFTBENCH_CUDA=1",
                libtorch.display()
            )
        })?;
    }

    let staged_link = lib_directory.join(".libtorch.partial");
    // The link exists only after an interrupted installation.
    let _ = fs::remove_file(&staged_link);
    symlink(libtorch, &staged_link)?;
    fs::rename(staged_link, lib_directory.join("libtorch"))?;
    for name in EXECUTABLES {
        fs::rename(get_staged_path(name), bin_directory.join(name))?;
    }
    println!("installed {}", bin_directory.join("shiftbench").display());
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|directory| directory == bin_directory)
    {
        eprintln!("warning: {} is not on your PATH; add it", bin_directory.display());
    }
    Ok(())
}
