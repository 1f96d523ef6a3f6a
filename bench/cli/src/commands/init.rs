//! `init DIR`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shiftbench_engine::{DirectoryOptions, Engine, generate_suite};

use crate::output::print_result;

#[derive(clap::Args)]
pub(crate) struct InitOptions {
    /// A directory, or one table
    #[arg(value_name = "DIR")]
    data_path: PathBuf,
    /// The directory that the paths in image lists are relative to [default: searched for nearby]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
}

pub(crate) fn run_init(
    options: &InitOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let storage = directories.open_storage()?;
    print_result(generate_suite(
        &options.data_path,
        options.images.as_deref(),
        &storage,
        &engine.method_schemas,
    )?)
}
