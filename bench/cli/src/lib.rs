//! The command line: argument parsing, logging, and one file per command.

mod arguments;
mod commands;
mod dispatch;
mod keyword_parser;
mod logging;
mod output;

pub use dispatch::run_command_line;
pub use logging::initialize_logging;
