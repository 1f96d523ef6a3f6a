//! `data fetch NAME`.

use std::process::ExitCode;

use anyhow::Result;
use shiftbench_config::DatasetLocation;
use shiftbench_core::ProgressReporter;
use shiftbench_engine::{DirectoryOptions, STAGE_PROGRESS};

use crate::output::print_result;

pub(crate) fn run_fetch(name: &str, directories: &DirectoryOptions) -> Result<ExitCode> {
    let listing = directories.open_storage()?.list_dataset(&DatasetLocation::from_name(name))?;
    STAGE_PROGRESS.finish_stage();
    print_result(format_args!(
        "{}: {} files, content hash {}\n",
        listing.root.display(),
        listing.files.len(),
        listing.compute_digest()
    ))
}
