//! The installer of a package. It provisions libtorch, and installs the executables beside it.

use std::{env, ffi::OsString, process::ExitCode};

use anyhow::Result;
use xtask::{
    install::{install_executables, parse_prefix},
    process::to_exit_code,
};

fn main() -> ExitCode {
    to_exit_code(install_package())
}

fn install_package() -> Result<()> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let prefix = parse_prefix(&arguments, dirs::home_dir().map(|home| home.join(".local")))?;
    install_executables(&env::current_exe()?.with_file_name(""), &prefix)
}
