//! Executes runs into a results directory that other processes may be writing to as well.

use std::{collections::HashMap, fs, sync::Mutex, thread, time::Duration};

use anyhow::Result;
use shiftbench_core::lock_mutex;
use shiftbench_store::{NewerFormatError, ResultStore, RunRecord};
use tracing::{info, warn};

use crate::{
    plan::Plan, planned_run::PlannedRun, prepared_runs::PreparedRuns,
    shutdown::is_shutdown_requested,
};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct RunCoordinator {
    pub store: ResultStore,
    /// Whether finished runs are executed again.
    pub is_fresh: bool,
}

impl RunCoordinator {
    /// Returns whether `run` can be skipped. A corrupt record is reported and counts as missing.
    pub fn is_reusable(&self, run: &PlannedRun) -> bool {
        match self.store.read_record(&run.id) {
            Ok(record) => !self.is_fresh && record.is_some_and(|record| record.is_final()),
            Err(error) if error.is::<NewerFormatError>() => true,
            Err(error) => {
                warn!("{error:#}; it will be run again");
                false
            }
        }
    }

    /// Executes each run that no other process has locked, and waits for the others. `on_record`
    /// is called for each run that this process executed.
    pub fn complete_runs<'a>(
        &self,
        plan: &'a Plan,
        mut prepared: PreparedRuns<'a>,
        mut on_record: impl FnMut(&PlannedRun, &RunRecord) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut remaining = self.execute_unlocked_runs(prepared, &mut on_record)?;
            if !remaining.is_empty() && !is_shutdown_requested() {
                info!("{} runs were taken by another process", remaining.len());
            }
            for run in &remaining {
                self.wait_for_lock(run)?;
            }
            remaining.retain(|run| !self.has_final_record(&run.id));
            if remaining.is_empty() || is_shutdown_requested() {
                return Ok(());
            }
            prepared = PreparedRuns::new(plan, &remaining)?;
        }
    }

    fn wait_for_lock(&self, run: &PlannedRun) -> Result<()> {
        while !is_shutdown_requested() {
            if let Some(lock) = self.store.try_lock_run(&run.id)? {
                if self.has_final_record(&run.id) {
                    lock.release_and_remove();
                }
                break;
            }
            thread::sleep(LOCK_POLL_INTERVAL);
        }
        Ok(())
    }

    /// Returns the runs that this process did not execute.
    fn execute_unlocked_runs<'a>(
        &self,
        prepared: PreparedRuns<'a>,
        on_record: &mut dyn FnMut(&PlannedRun, &RunRecord) -> Result<()>,
    ) -> Result<Vec<&'a PlannedRun<'a>>> {
        let cache = &prepared.experiment.context.cache;
        let run_ids: Vec<&str> = prepared.runs.iter().map(|&run| run.id.as_str()).collect();
        let locks = Mutex::new(HashMap::new());
        let claim_run = |index: usize| {
            let Some(lock) = self.store.try_lock_run(run_ids[index])? else { return Ok(false) };
            if !self.is_fresh && self.has_final_record(run_ids[index]) {
                lock.release_and_remove();
                return Ok(false);
            }
            lock_mutex(&locks).insert(index, lock);
            Ok(true)
        };
        let mut remaining: Vec<_> = prepared.runs.iter().copied().map(Some).collect();
        prepared.execute_with_progress(&claim_run, |index, record| {
            let run = remaining[index].take().expect("a run finishes once");
            // Under `--fresh`, a crash must not replace the finished record.
            if record.is_final() || !self.has_final_record(&run.id) {
                self.store.write_record(&record)?;
            }
            let lock = lock_mutex(&locks).remove(&index).expect("the run was claimed");
            if record.is_final() {
                // Most runs never save their state, so the file may not exist.
                let _ = fs::remove_file(cache.get_resume_path(&run.id));
                lock.release_and_remove();
            } else {
                drop(lock);
            }
            on_record(run, &record)
        })?;
        Ok(remaining.into_iter().flatten().collect())
    }

    fn has_final_record(&self, run_id: &str) -> bool {
        matches!(self.store.read_record(run_id), Ok(Some(record)) if record.is_final())
    }
}
