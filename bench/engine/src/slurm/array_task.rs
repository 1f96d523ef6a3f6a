//! The node's side of a job array.

use std::path::Path;

use anyhow::{Context, Result};

use crate::{
    plan::Plan, planned_run::PlannedRun, prepared_runs::PreparedRuns,
    run_coordinator::RunCoordinator, shutdown::is_shutdown_requested,
    slurm::task_status::StatusDirectory,
};

/// Executes the one run with `portable_id`, and reports it in `status_directory`. Returns `false`
/// if a shutdown request stopped the run.
pub fn execute_array_task(
    plan: &Plan,
    runs: &[PlannedRun],
    portable_id: &str,
    coordinator: &RunCoordinator,
    status_directory: &Path,
) -> Result<bool> {
    let run = runs
        .iter()
        .find(|run| run.compute_portable_id() == portable_id)
        .context("the suite, its data or the program changed after the job was submitted")?;
    let statuses = StatusDirectory { path: status_directory.into() };
    statuses.write_status(run, false)?;
    let mut has_ended = coordinator.is_reusable(run);
    if !has_ended {
        coordinator.complete_runs(plan, PreparedRuns::new(plan, &[run])?, |_, _| {
            has_ended = true;
            Ok(())
        })?;
    }
    if is_shutdown_requested() && !has_ended {
        return Ok(false);
    }
    statuses.write_status(run, true)?;
    Ok(true)
}
