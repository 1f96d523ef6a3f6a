//! Runs cargo on the workspace.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use xtask::{process::run_command, provision::provision_libtorch};

pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// xtask itself is `<target>/debug/xtask`, wherever cargo's target directory is.
pub fn get_release_directory() -> Result<PathBuf> {
    let executable = env::current_exe()?;
    Ok(executable
        .ancestors()
        .nth(2)
        .context("xtask is in cargo's target directory")?
        .join("release"))
}

pub fn create_cargo_command() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(get_workspace_root());
    // `cargo run` describes xtask in these variables, and build scripts that watch them would rerun.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// Every command selects the whole workspace in one profile. Cargo then gives each dependency the
/// same features, and builds it only once.
fn create_workspace_command(subcommand: &str) -> Command {
    let mut command = create_cargo_command();
    command.args([subcommand, "--release", "--workspace", "--exclude", "xtask"]);
    command
}

/// Provisions libtorch, and creates a command for the workspace including the crates that link it.
pub fn create_torch_command(subcommand: &str) -> Result<Command> {
    let mut command = create_workspace_command(subcommand);
    command.env("LIBTORCH", provision_libtorch()?);
    Ok(command)
}

/// Builds `shiftbench`, which needs no libtorch, and returns its path.
pub fn build_main_executable() -> Result<PathBuf> {
    build_executable(create_workspace_command("build").arg("--no-default-features"), "shiftbench")
}

/// Builds `shiftbench-torch`, and returns its path.
pub fn build_torch_executable() -> Result<PathBuf> {
    build_executable(&mut create_torch_command("build")?, "shiftbench-torch")
}

pub fn build_executables() -> Result<()> {
    build_main_executable()?;
    build_torch_executable().map(drop)
}

fn build_executable(command: &mut Command, name: &str) -> Result<PathBuf> {
    let path = get_release_directory()?.join(name);
    // The first build takes minutes and shows its progress. Later ones would only add noise.
    if path.exists() {
        command.arg("--quiet");
    }
    run_command(command.args(["--bin", name]))?;
    Ok(path)
}
