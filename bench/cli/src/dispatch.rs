//! Parses the arguments and dispatches to a command.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use shiftbench_config::{MethodFamily, generate_method_catalog, generate_suite_schema};
use shiftbench_engine::{
    BackendRequiredError, DirectoryOptions, Engine, INTERRUPTED_STATUS, is_shutdown_requested,
};

use crate::{
    arguments::{Arguments, CliCommand, DataCommand, ImportCommand},
    commands::{
        audit::run_audit, bench::run_bench, check::run_check, clean::run_clean, diff::run_diff,
        doctor::run_doctor, export::run_export, fetch::run_fetch, golden::run_golden,
        import::run_import, init::run_init, list::run_list, predict::run_predict,
        report::run_report, shift::run_shift, verify::run_verify, winners::run_winners,
    },
    logging::initialize_logging,
    output::print_result,
};

/// The exit status of invalid usage or input.
const INVALID_INPUT_STATUS: u8 = 2;

/// Runs the command in the process's arguments.
///
/// The exit status is 0 on success, 1 after a failed run or check, 2 on invalid usage or input, and
/// 130 after an interrupt. If the command needs a network backend that `engine` lacks, this returns
/// an error without printing it.
pub fn run_command_line(engine: &Engine) -> Result<ExitCode, BackendRequiredError> {
    let arguments = Arguments::parse();
    initialize_logging(arguments.verbosity.to_level());
    match dispatch_command(arguments.command, &arguments.directories, engine) {
        Ok(exit_code) => Ok(exit_code),
        Err(error) if error.is::<BackendRequiredError>() => Err(BackendRequiredError),
        Err(error) => {
            tracing::error!("{error:#}");
            Ok(ExitCode::from(if is_shutdown_requested() {
                INTERRUPTED_STATUS
            } else {
                INVALID_INPUT_STATUS
            }))
        }
    }
}

fn dispatch_command(
    command: CliCommand,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    match command {
        CliCommand::Init(options) => run_init(&options, directories, engine),
        CliCommand::Bench(options) => run_bench(&options, directories, engine),
        CliCommand::Report(options) => run_report(&options, directories),
        CliCommand::Export(options) => run_export(&options, directories, engine),
        CliCommand::Predict(options) => run_predict(&options, engine),
        CliCommand::Import(ImportCommand::Domainbed { sweep_directory }) => {
            run_import(&sweep_directory, directories)
        }
        CliCommand::Check(options) => run_check(&options, directories, engine),
        CliCommand::Verify(options) => run_verify(&options, directories, engine),
        CliCommand::Diff { first, second } => run_diff(&first, &second, directories),
        CliCommand::Winners(options) => run_winners(&options, directories, engine),
        CliCommand::Shift(options) => run_shift(&options, directories, engine),
        CliCommand::Clean(options) => run_clean(&options, directories),
        CliCommand::Doctor(options) => run_doctor(&options, directories, engine),
        CliCommand::Data(DataCommand::Fetch { name }) => run_fetch(&name, directories),
        CliCommand::Data(DataCommand::Audit { name }) => run_audit(&name, directories, engine),
        CliCommand::List => run_list(engine),
        CliCommand::Schema => {
            print_result(format_args!("{:#}\n", generate_suite_schema(&engine.method_schemas)))
        }
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            let mut definition = <Arguments as clap::CommandFactory>::command();
            clap_complete::generate(shell, &mut definition, "shiftbench", &mut script);
            print_result(String::from_utf8_lossy(&script))
        }
        CliCommand::Golden(options) => run_golden(&options, directories, engine),
        CliCommand::Catalog => {
            engine.backend().ok_or(BackendRequiredError)?;
            let mut methods = engine.method_schemas.clone();
            methods.retain(|method| method.family == MethodFamily::Deep);
            print_result(generate_method_catalog(&methods))
        }
    }
}
