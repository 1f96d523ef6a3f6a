//! `bench SUITE --dry-run`.

use std::{collections::HashSet, process::ExitCode};

use anyhow::Result;
use shiftbench_data::DatasetCatalogEntry;
use shiftbench_engine::{Experiment, Plan, PlannedRun, TimeEstimate, preview_from_catalog};

use crate::output::{print_result, print_text};

pub(crate) fn print_dry_run(
    plan: &Plan,
    selected: &[&PlannedRun],
    pending: &[&PlannedRun],
) -> Result<ExitCode> {
    let pending_ids: HashSet<&String> = pending.iter().map(|run| &run.id).collect();
    for run in selected {
        let state = if pending_ids.contains(&run.id) { "to run" } else { "done" };
        print_text(format_args!("{state:6}  {}  {}\n", run.id, run.format_title()))?;
    }
    print_result(format_args!("{}\n", TimeEstimate::for_runs(plan, pending)?))
}

/// A dry run downloads nothing, so it relies on the catalog's description of a missing data set.
pub(crate) fn print_catalog_preview(
    experiment: &Experiment,
    entry: &DatasetCatalogEntry,
) -> Result<ExitCode> {
    print_text(format_args!(
        "the data set `{}` would be fetched first; until then, which runs are done is not known\n",
        entry.name
    ))?;
    let preview = preview_from_catalog(experiment, entry)?;
    for title in &preview.run_titles {
        print_text(format_args!("to run  {title}\n"))?;
    }
    if let Some(estimate) = preview.estimate {
        print_text(format_args!("{estimate}\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
