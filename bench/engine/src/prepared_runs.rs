//! Executes planned runs of every family in this process and its children.

use std::{collections::HashMap, panic, sync::mpsc, thread};

use anyhow::{Result, anyhow, ensure};
use shiftbench_store::{RunOutcome, RunRecord};
use tracing::debug;

use crate::{
    experiment::Experiment,
    plan::Plan,
    planned_run::PlannedRun,
    progress::{RunProgress, summarize_outcome},
    runner::{RunBatch, WorkerSlot},
    scheduler::schedule_jobs,
    shutdown::{install_signal_handlers, is_shutdown_requested},
};

pub(crate) enum RunEvent {
    Started,
    /// The number of completed steps.
    Advanced(usize),
    Finished(Box<RunOutcome>),
}

/// Called just before a run starts, with its index. Returns whether this process should execute it.
pub(crate) type ClaimFn<'a> = dyn Fn(usize) -> Result<bool> + Sync + 'a;

/// Runs whose inputs are ready.
pub struct PreparedRuns<'a> {
    pub(crate) experiment: &'a Experiment<'a>,
    pub runs: Vec<&'a PlannedRun<'a>>,
    batches: Vec<FamilyBatch<'a>>,
}

struct FamilyBatch<'a> {
    batch: RunBatch<'a>,
    /// The index in [`PreparedRuns::runs`] of each run of `batch`.
    run_indices: Vec<usize>,
}

impl<'a> PreparedRuns<'a> {
    /// Does everything that can fail on bad input, so that no run has started by then.
    pub fn new(plan: &'a Plan, runs: &[&'a PlannedRun]) -> Result<Self> {
        let experiment = plan.experiment;
        let inputs = plan.create_input_provider();
        let mut batches = Vec::new();
        for runner in experiment.engine.runners() {
            let run_indices: Vec<usize> = (0..runs.len())
                .filter(|&index| runs[index].cell.method.family == runner.family())
                .collect();
            if run_indices.is_empty() {
                continue;
            }
            let family_runs: Vec<&PlannedRun> =
                run_indices.iter().map(|&index| runs[index]).collect();
            let batch = runner.prepare_runs(&family_runs, &inputs)?;
            debug!(
                "{:?} family: {} runs on {} workers",
                runner.family(),
                batch.runs.len(),
                batch.worker_count
            );
            batches.push(FamilyBatch { batch, run_indices });
        }
        experiment.context.storage.progress.finish_stage();
        Ok(Self { experiment, runs: runs.into(), batches })
    }

    /// Executes every run, and returns the records by run id without storing them.
    pub fn compute_records(self) -> Result<HashMap<String, RunRecord>> {
        let mut records = HashMap::new();
        self.execute_with_progress(&|_| Ok(true), |_, record| {
            records.insert(record.key.run_id(), record);
            Ok(())
        })?;
        ensure!(!is_shutdown_requested(), "interrupted before all runs finished");
        Ok(records)
    }

    /// Executes the runs with progress bars, and passes the index and record of each to `on_record`.
    pub(crate) fn execute_with_progress(
        self,
        claim: &ClaimFn,
        mut on_record: impl FnMut(usize, RunRecord) -> Result<()>,
    ) -> Result<()> {
        let experiment = self.experiment;
        let runs = self.runs.clone();
        let mut progress =
            RunProgress::new(runs.len(), runs.iter().map(|run| run.config.step_count()).sum());
        self.execute_runs(claim, &mut |index, event| {
            let run = runs[index];
            match event {
                RunEvent::Started => {
                    debug!("starting run {}: {}", run.id, run.format_title());
                    progress.start_run(index, run.format_title(), run.config.step_count());
                }
                RunEvent::Advanced(completed_steps) => progress.advance_run(index, completed_steps),
                RunEvent::Finished(outcome) => {
                    let summary = summarize_outcome(&outcome, experiment.suite.selection);
                    on_record(index, run.create_record(*outcome, experiment.engine.commit)?)?;
                    progress.finish_run(index, &summary);
                }
            }
            Ok(())
        })
    }

    /// Executes the runs on worker threads, and calls `on_event` on this thread.
    pub(crate) fn execute_runs(
        self,
        claim: &ClaimFn,
        on_event: &mut dyn FnMut(usize, RunEvent) -> Result<()>,
    ) -> Result<()> {
        install_signal_handlers();
        let (sender, events) = mpsc::channel();
        let batches = self.batches;
        thread::scope(|scope| {
            let scheduler = scope.spawn(move || {
                batches.into_iter().try_for_each(|batch| execute_batch(batch, claim, &sender))
            });
            // An error drops the receiver, which stops the scheduler at its next event.
            let listener_result =
                events.into_iter().try_for_each(|(index, event)| on_event(index, event));
            let scheduler_result =
                scheduler.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            listener_result.and(scheduler_result)
        })
    }
}

fn execute_batch(
    family: FamilyBatch,
    claim: &ClaimFn,
    sender: &mpsc::Sender<(usize, RunEvent)>,
) -> Result<()> {
    let RunBatch { runs, groups, worker_count } = family.batch;
    let mut jobs: Vec<_> = family.run_indices.into_iter().zip(runs).map(Some).collect();
    let groups = groups
        .into_iter()
        .map(|group| group.into_iter().filter_map(|index| jobs[index].take()).collect());
    let create_worker = |index| Ok(WorkerSlot { index, worker_count, state: None });
    schedule_jobs(groups.collect(), worker_count, create_worker, |worker, (run_index, run)| {
        let send_event = |event| {
            sender.send((run_index, event)).map_err(|_| anyhow!("the listener has stopped"))
        };
        if !claim(run_index)? {
            return Ok(());
        }
        send_event(RunEvent::Started)?;
        match run.execute_run(worker, &mut |completed_steps| {
            _ = send_event(RunEvent::Advanced(completed_steps))
        }) {
            // An interrupted run has not failed.
            RunOutcome::Failed(failure) if !failure.is_deterministic && is_shutdown_requested() => {
                Ok(())
            }
            outcome => send_event(RunEvent::Finished(outcome.into())),
        }
    })
}
