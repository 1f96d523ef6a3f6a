//! Submits runs as job arrays, and follows them until they end.

use std::{
    collections::HashMap,
    fs, path, thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use shiftbench_core::Digest;
use shiftbench_store::RunRecord;
use tracing::{info, warn};

use crate::{
    cache::read_last_log_line,
    options::{DirectoryOptions, ExecutionOptions, SuiteOptions},
    plan::Plan,
    planned_run::PlannedRun,
    progress::summarize_outcome,
    shutdown::{install_signal_handlers, is_shutdown_requested},
    slurm::{
        batch_script::generate_batch_script,
        commands::{cancel_jobs, list_active_jobs, submit_job},
        task_status::StatusDirectory,
    },
};

/// Slurm's default limit on the indices of an array.
const MAX_ARRAY_SIZE: usize = 1000;
/// The number of consecutive submissions without progress after which the command fails.
const MAX_STALLED_SUBMISSIONS: usize = 3;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);

pub struct SlurmExecutor<'a> {
    plan: &'a Plan<'a>,
    options: &'a SuiteOptions,
    execution: &'a ExecutionOptions,
    directories: DirectoryOptions,
    statuses: StatusDirectory,
}

impl<'a> SlurmExecutor<'a> {
    pub fn new(
        plan: &'a Plan,
        options: &'a SuiteOptions,
        execution: &'a ExecutionOptions,
        directories: &DirectoryOptions,
    ) -> Result<Self> {
        let directories = directories.to_absolute()?;
        // Other options may select other nodes, and therefore other records.
        let compute = &options.compute;
        let key = Digest::hash_json(&(
            &directories.results_dir,
            &execution.sbatch,
            compute.device.to_string(),
            compute.threads,
        ));
        let statuses = StatusDirectory {
            path: path::absolute(plan.experiment.context.cache.get_slurm_directory(key))?,
        };
        Ok(Self { plan, options, execution, directories, statuses })
    }

    /// Returns whether a node has finished `run`, so that it can be skipped.
    pub fn is_reusable(&self, run: &PlannedRun) -> bool {
        !self.execution.fresh && self.read_node_record(run).is_some_and(|record| record.is_final())
    }

    /// Submits `runs`, and resubmits the interrupted ones until all have ended.
    pub fn complete_runs(&self, runs: &[&PlannedRun]) -> Result<()> {
        self.fetch_weights(runs)?;
        install_signal_handlers();
        let mut remaining = runs.to_vec();
        let earlier_jobs = list_active_jobs(&self.statuses.read_job_ids())?;
        if earlier_jobs.is_empty() {
            for run in runs {
                self.statuses.remove_status(run);
            }
        } else {
            info!("following the Slurm jobs {} of an earlier command", earlier_jobs.join(", "));
            self.follow_jobs(&earlier_jobs, &mut remaining, runs.len())?;
        }

        let mut stalled_count = 0;
        while !remaining.is_empty() && !is_shutdown_requested() {
            let save_times = self.read_save_times(&remaining);
            self.follow_jobs(&self.submit_arrays(&remaining)?, &mut remaining, runs.len())?;
            if remaining.is_empty() || is_shutdown_requested() {
                break;
            }
            stalled_count =
                if self.read_save_times(&remaining) == save_times { stalled_count + 1 } else { 0 };
            let log_path = self.statuses.get_log_path(remaining[0]);
            ensure!(
                stalled_count < MAX_STALLED_SUBMISSIONS,
                "{} runs made no progress in {MAX_STALLED_SUBMISSIONS} submissions; see {}{}",
                remaining.len(),
                log_path.display(),
                read_last_log_line(&log_path)
            );
            info!("{} runs were interrupted, and resume from their saved state", remaining.len());
        }
        Ok(())
    }

    /// Returns the identity and the run id that `run` has on the node that finished it.
    pub fn find_node_key(&self, run: &PlannedRun) -> Option<(Digest, String)> {
        let status = self.statuses.read_status(run).filter(|status| status.has_ended)?;
        Some((status.identity, status.run_id))
    }

    fn read_node_record(&self, run: &PlannedRun) -> Option<RunRecord> {
        let (_, run_id) = self.find_node_key(run)?;
        self.directories.open_store().read_record(&run_id).ok()?
    }

    /// Downloads pretrained weights in advance, because nodes often have no network.
    fn fetch_weights(&self, runs: &[&PlannedRun]) -> Result<()> {
        let inputs = self.plan.create_input_provider();
        for run in runs {
            let backbone = inputs.context.resolve_backbone(run.cell.method)?;
            inputs.fetch_weights(run.cell.method, backbone.as_ref())?;
        }
        inputs.context.storage.progress.finish_stage();
        Ok(())
    }

    fn submit_arrays(&self, runs: &[&PlannedRun]) -> Result<Vec<String>> {
        let suite = &self.plan.experiment.suite;
        let compute = &self.options.compute;
        let concurrency_limit = compute.jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
        let mut job_ids = Vec::new();
        for array in runs.chunks(MAX_ARRAY_SIZE) {
            let script = generate_batch_script(
                self.options,
                self.execution,
                &suite.profile,
                &self.directories,
                &self.statuses.path,
                array,
            )?;
            // A later option wins, so the user's options can override only the defaults.
            let defaults = [
                format!("--job-name=shiftbench-{}", suite.name),
                format!("--cpus-per-task={}", compute.threads),
                "--output=/dev/null".into(),
            ];
            let required =
                [format!("--array=0-{}{concurrency_limit}", array.len() - 1), "--parsable".into()];
            let job_id = submit_job(
                defaults.iter().chain(&self.execution.sbatch).chain(&required),
                &script,
            )?;
            info!(
                "submitted {} runs as Slurm job {job_id}; their logs are in {}",
                array.len(),
                self.statuses.path.display()
            );
            job_ids.push(job_id);
            self.statuses.write_job_ids(&job_ids)?;
        }
        Ok(job_ids)
    }

    /// Removes runs from `remaining` as they end, until none of `job_ids` is active. A shutdown
    /// request cancels the jobs.
    fn follow_jobs(
        &self,
        job_ids: &[String],
        remaining: &mut Vec<&PlannedRun>,
        run_count: usize,
    ) -> Result<()> {
        let mut poll_interval = MIN_POLL_INTERVAL;
        loop {
            let deadline = Instant::now() + poll_interval;
            while Instant::now() < deadline && !is_shutdown_requested() {
                thread::sleep(Duration::from_millis(100));
            }
            if is_shutdown_requested() {
                return cancel_jobs(job_ids);
            }
            poll_interval = poll_interval.mul_f64(1.1).min(MAX_POLL_INTERVAL);
            // A busy controller occasionally fails to respond while the jobs keep running.
            let active_jobs = list_active_jobs(job_ids).inspect_err(|error| warn!("{error:#}"));

            let mut ended_count = run_count - remaining.len();
            remaining.retain(|run| {
                let Some(record) = self.read_node_record(run) else { return true };
                ended_count += 1;
                let summary =
                    summarize_outcome(&record.outcome, self.plan.experiment.suite.selection);
                info!("[{ended_count}/{run_count}] {}: {summary}", run.format_title());
                false
            });
            if active_jobs.is_ok_and(|jobs| jobs.is_empty()) {
                return Ok(());
            }
        }
    }

    /// Returns when each run last saved its state. The map changes whenever a run makes progress.
    fn read_save_times(&self, runs: &[&PlannedRun]) -> HashMap<String, Option<SystemTime>> {
        let read_save_time = |run: &PlannedRun| {
            let run_id = self.statuses.read_status(run)?.run_id;
            fs::metadata(self.plan.experiment.context.cache.get_resume_path(&run_id))
                .ok()?
                .modified()
                .ok()
        };
        runs.iter().map(|run| (run.compute_portable_id(), read_save_time(run))).collect()
    }
}
