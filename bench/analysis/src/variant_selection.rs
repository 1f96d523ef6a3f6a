//! Selects the best point of a sweep or search for one method, task and seed.

use std::collections::HashMap;

use shiftbench_core::SelectionCriterion;
use shiftbench_store::ManifestRun;

use crate::{
    checkpoint_selection::{find_first_max, score_checkpoint},
    suite_results::{RecordedRun, SuiteResults},
};

/// A row index, a task index and a seed.
type CellKey = (usize, usize, u64);

fn get_cell_key(run: &ManifestRun) -> CellKey {
    (run.row, run.task, run.seed)
}

/// A set of planned runs, of which some have a record.
#[derive(Default)]
pub(crate) struct RunGroup<'a> {
    pub planned_count: usize,
    pub recorded: Vec<&'a RecordedRun>,
}

impl RunGroup<'_> {
    pub fn is_complete(&self) -> bool {
        self.recorded.len() == self.planned_count
    }
}

pub(crate) struct VariantSelector<'a> {
    pub criterion: SelectionCriterion,
    /// Selects the checkpoint at which each run is scored.
    checkpoint_criterion: SelectionCriterion,
    validation_runs: HashMap<CellKey, RunGroup<'a>>,
}

impl<'a> VariantSelector<'a> {
    /// With a `pick`, all tables have the same winners, and only the oracle sees the checkpoints
    /// that the oracle selects.
    pub fn new(
        results: &'a SuiteResults,
        criterion: SelectionCriterion,
        table_criterion: SelectionCriterion,
    ) -> Self {
        let manifest = &results.manifest;
        let checkpoint_criterion =
            if criterion == SelectionCriterion::Oracle || manifest.pick.is_none() {
                table_criterion
            } else if manifest.selection == SelectionCriterion::Oracle {
                SelectionCriterion::Last
            } else {
                manifest.selection
            };
        let mut validation_runs: HashMap<CellKey, RunGroup> = HashMap::new();
        for run in &manifest.validation_runs {
            validation_runs.entry(get_cell_key(run)).or_default().planned_count += 1;
        }
        for run in &results.validation_runs {
            validation_runs.entry(get_cell_key(&run.planned)).or_default().recorded.push(run);
        }
        Self { criterion, checkpoint_criterion, validation_runs }
    }

    /// Returns the best of `runs`. If one failed it is returned instead, because the best of the
    /// rest is not the best of the sweep. In a search, a trial that diverges is simply not selected.
    pub fn select_run(&self, runs: &[&'a RecordedRun], is_search: bool) -> Option<&'a RecordedRun> {
        let invalidates_selection = |run: &RecordedRun| {
            run.record.failure().is_some_and(|failure| !(is_search && failure.is_deterministic))
        };
        if let Some(failed_run) = runs.iter().find(|run| invalidates_selection(run)) {
            return Some(failed_run);
        }
        if self.criterion == SelectionCriterion::DomainValidation {
            for group in
                runs.iter().filter_map(|run| self.validation_runs.get(&get_cell_key(&run.planned)))
            {
                if !group.is_complete()
                    || group.recorded.iter().any(|run| invalidates_selection(run))
                {
                    return None;
                }
            }
        }
        if runs.iter().all(|run| run.has_failed()) {
            return runs.first().copied();
        }
        find_first_max(runs, |run| self.score_run(run)).copied()
    }

    fn score_run(&self, run: &RecordedRun) -> Option<f64> {
        let checkpoint = run.select_checkpoint(self.checkpoint_criterion)?;
        if self.criterion != SelectionCriterion::DomainValidation
            || !checkpoint.imported_scores.is_empty()
        {
            return score_checkpoint(self.criterion, checkpoint);
        }
        let group = self.validation_runs.get(&get_cell_key(&run.planned))?;
        let mut mean_accuracy = 0.0;
        for validation_run in &group.recorded {
            let accuracy =
                validation_run.select_checkpoint(self.checkpoint_criterion)?.target.accuracy?;
            mean_accuracy += accuracy / group.planned_count as f64;
        }
        Some(mean_accuracy)
    }
}
