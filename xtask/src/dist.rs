//! A package of the executables, their installer and the manual, without libtorch.

use std::{env, fs, process::Command};

use anyhow::Result;
use xtask::{
    install::{EXECUTABLES, copy_relocatable},
    process::run_command,
};

use crate::cargo::{
    build_executables, create_cargo_command, get_release_directory, get_workspace_root,
};

const DOCUMENTS: [&str; 7] =
    ["README.md", "CHANGELOG.md", "LICENSE-MIT", "LICENSE-APACHE", "docs", "examples", "suites"];

pub fn build_package() -> Result<()> {
    build_executables()?;
    run_command(create_cargo_command().args([
        "build",
        "--release",
        "--package",
        "xtask",
        "--bin",
        "install",
    ]))?;
    let name = format!(
        "shiftbench-{}-{}-{}",
        env!("CARGO_PKG_VERSION"),
        env::consts::ARCH,
        env::consts::OS
    );
    let release_directory = get_release_directory()?;
    let staging_directory = release_directory.with_file_name("dist").join(&name);
    let archive_path = staging_directory.with_file_name(format!("{name}.tar.gz"));
    if staging_directory.exists() {
        fs::remove_dir_all(&staging_directory)?;
    }
    fs::create_dir_all(&staging_directory)?;
    let programs = [&EXECUTABLES[..], &["install"]].concat();
    for program in &programs {
        copy_relocatable(&release_directory.join(program), &staging_directory.join(program))?;
    }
    run_command(Command::new("strip").current_dir(&staging_directory).args(&programs))?;

    run_command(
        Command::new("tar")
            .args([
                "--owner=0",
                "--group=0",
                "--numeric-owner",
                "--exclude=target",
                "--exclude=__pycache__",
            ])
            .arg("-czf")
            .arg(&archive_path)
            .arg(format!("--transform=s,^,{name}/,"))
            .arg("-C")
            .arg(&staging_directory)
            .args(&programs)
            .arg("-C")
            .arg(get_workspace_root())
            .args(DOCUMENTS),
    )?;
    fs::remove_dir_all(&staging_directory)?;
    println!("{}", archive_path.display());
    Ok(())
}
