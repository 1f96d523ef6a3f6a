//! `cargo xtask lint` and `cargo xtask fmt`.

mod dependencies;
mod import_cycles;
mod source_files;
mod vocabulary;

use std::process::Command;

use anyhow::{Result, ensure};
use xtask::process::run_command;

use crate::{
    cargo::{create_cargo_command, create_torch_command, get_workspace_root},
    lint::source_files::{list_rust_files, read_source_files},
};

pub fn run_lints() -> Result<()> {
    run_rustfmt(&["--check"])?;
    let files = read_source_files()?;
    let mut violations = vocabulary::find_vocabulary_violations(&files);
    violations.extend(import_cycles::find_import_cycles(&files));
    violations.extend(dependencies::find_forbidden_dependencies()?);
    ensure!(
        violations.is_empty(),
        "{} lint violations:\n{}",
        violations.len(),
        violations.join("\n")
    );

    let clippy_arguments = ["--all-targets", "--", "--deny", "warnings"];
    run_command(
        create_cargo_command().args(["clippy", "--package", "xtask"]).args(clippy_arguments),
    )?;
    run_command(create_torch_command("clippy")?.args(clippy_arguments))
}

/// `cargo fmt` would miss the files of methods, whose modules a macro declares.
pub fn run_rustfmt(flags: &[&str]) -> Result<()> {
    let mut command = Command::new("rustfmt");
    run_command(
        command
            .current_dir(get_workspace_root())
            .args(["--edition", "2024"])
            .args(flags)
            .args(list_rust_files()?),
    )
}
