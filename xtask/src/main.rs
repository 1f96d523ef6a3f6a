//! `cargo xtask`: builds and checks the workspace, and forwards every other command to
//! `shiftbench`. It has few dependencies, because it is built before anything else can start.

mod cargo;
mod dist;
mod lint;
mod speed;

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::process::CommandExt,
    path::{self, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result, ensure};
use xtask::{
    install::{install_executables, parse_prefix},
    process::{run_command, to_exit_code},
    provision::{provision_libtorch, provision_reference_packages},
};

use crate::cargo::{
    build_executables, build_main_executable, build_torch_executable, create_cargo_command,
    create_torch_command, get_release_directory, get_workspace_root,
};

const HELP: &str = "\
cargo xtask build             build shiftbench and shiftbench-torch in target/release
cargo xtask test [ARGS]       run the tests that need no download; ARGS go to cargo test
cargo xtask test --full       also those on real data, pretrained weights and PyTorch
cargo xtask install           install into cargo's bin directory, or with --prefix DIR into DIR/bin
cargo xtask dist              build a package with an installer, in target/dist
cargo xtask speed [DIR]       time every interface, and the baselines in DIR beside it
cargo xtask libtorch          install libtorch if it is missing, and print its directory
cargo xtask fmt               format every Rust file
cargo xtask lint              check formatting, vocabulary, imports, dependencies and clippy
cargo xtask golden [--bless]  compare the golden runs with their stored digests
cargo xtask catalog           regenerate the catalog of deep methods
cargo xtask COMMAND [ARGS]    build, then run `shiftbench COMMAND [ARGS]`; see `cargo xtask help`";

/// When a command needs a network, `shiftbench` executes the program that this variable names.
const LAUNCHER_VARIABLE: &str = "SHIFTBENCH_TORCH_LAUNCHER";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if env::var_os(LAUNCHER_VARIABLE).is_some() {
        return to_exit_code(forward_to_torch_executable(&arguments));
    }
    to_exit_code(match arguments.first().and_then(|command| command.to_str()) {
        None | Some("-h" | "--help") => {
            println!("{HELP}");
            Ok(())
        }
        Some("build") => build_executables(),
        Some("test") => run_tests(&arguments[1..]),
        Some("install") => install_from_checkout(&arguments[1..]),
        Some("dist") => dist::build_package(),
        Some("speed") => speed::run_benchmarks(&arguments[1..]),
        Some("fmt") => lint::run_rustfmt(&[]),
        Some("lint") => lint::run_lints(),
        Some("libtorch") => {
            provision_libtorch().map(|directory| println!("{}", directory.display()))
        }
        Some("catalog") => regenerate_catalog(),
        Some(_) => forward_to_main_executable(&arguments),
    })
}

fn run_tests(arguments: &[OsString]) -> Result<()> {
    let has_argument = |expected: &str| arguments.iter().any(|argument| argument == expected);
    let mut command = create_torch_command("test")?;
    command.args(arguments.iter().filter(|argument| *argument != "--full"));
    if has_argument("--full") {
        command.env("SHIFTBENCH_REFERENCE_PYTHONPATH", provision_reference_packages()?);
        // Each test starts in its crate's directory, so relative paths would break.
        for name in ["SHIFTBENCH_DATA", "SHIFTBENCH_CACHE", "SHIFTBENCH_DOMAINBED_SWEEP"] {
            if let Some(directory) = env::var_os(name) {
                command.env(name, path::absolute(directory)?);
            }
        }
        if !has_argument("--") {
            command.arg("--");
        }
        if !has_argument("--ignored") {
            command.arg("--include-ignored");
        }
    }
    run_command(&mut command)?;
    if arguments.is_empty() || has_argument("--full") {
        run_command(create_cargo_command().args(["test", "--package", "xtask"]))?;
    }
    Ok(())
}

fn install_from_checkout(arguments: &[OsString]) -> Result<()> {
    let cargo_root =
        ["CARGO_INSTALL_ROOT", "CARGO_HOME"].into_iter().find_map(env::var_os).map(PathBuf::from);
    let prefix =
        parse_prefix(arguments, cargo_root.or_else(|| Some(dirs::home_dir()?.join(".cargo"))))?;
    build_executables()?;
    install_executables(&get_release_directory()?, &prefix)
}

fn regenerate_catalog() -> Result<()> {
    let output =
        Command::new(build_torch_executable()?).arg("catalog").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "shiftbench-torch ended with {}", output.status);
    Ok(fs::write(get_workspace_root().join("bench/config/deep_methods.json"), output.stdout)?)
}

fn forward_to_main_executable(arguments: &[OsString]) -> Result<()> {
    let path = build_main_executable()?;
    let error =
        Command::new(&path).args(arguments).env(LAUNCHER_VARIABLE, env::current_exe()?).exec();
    Err(error).with_context(|| format!("cannot run {}", path.display()))
}

fn forward_to_torch_executable(arguments: &[OsString]) -> Result<()> {
    let path = build_torch_executable()?;
    let error = Command::new(&path).args(arguments).env_remove(LAUNCHER_VARIABLE).exec();
    Err(error).with_context(|| format!("cannot run {}", path.display()))
}
