//! Results on standard output, and exit codes.

use std::{fmt, io, io::Write, process::ExitCode};

use anyhow::Result;

/// Writes to standard output. A reader that closes the pipe early, such as `head`, is not an error.
pub(crate) fn print_text(text: impl fmt::Display) -> io::Result<()> {
    match write!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints the last output of a successful command.
pub(crate) fn print_result(text: impl fmt::Display) -> Result<ExitCode> {
    print_text(text)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn to_exit_code(has_passed: bool) -> ExitCode {
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
