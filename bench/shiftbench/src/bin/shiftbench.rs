//! The `shiftbench` executable. It does not link libtorch, and executes `shiftbench-torch` with the
//! same arguments when a command needs a network.

use std::{
    env, io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode},
};

use shiftbench_cli::run_command_line;
use shiftbench_engine::Engine;

/// Names a program to execute in place of `shiftbench-torch`. `cargo xtask` sets it, in order to
/// provision libtorch and build that executable on first use.
const LAUNCHER_VARIABLE: &str = "SHIFTBENCH_TORCH_LAUNCHER";

fn main() -> ExitCode {
    // A command may change the working directory before it finds that it needs a network.
    let working_directory = env::current_dir().unwrap_or_else(|_| ".".into());
    run_command_line(&Engine::without_backend(env!("SHIFTBENCH_COMMIT"))).unwrap_or_else(|_| {
        let Err(error) = execute_torch_program(&working_directory);
        tracing::error!(
            "this command needs shiftbench-torch, in the directory of shiftbench: {error}"
        );
        ExitCode::from(2)
    })
}

/// Replaces this process, and returns only on failure.
fn execute_torch_program(working_directory: &Path) -> io::Result<std::convert::Infallible> {
    let program = match env::var_os(LAUNCHER_VARIABLE) {
        Some(launcher) => launcher.into(),
        None => env::current_exe()?.with_file_name("shiftbench-torch"),
    };
    tracing::debug!("executing {}", program.display());
    Err(Command::new(program).args(env::args_os().skip(1)).current_dir(working_directory).exec())
}
