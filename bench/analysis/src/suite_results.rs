//! A manifest with the records that it lists.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use shiftbench_core::{Digest, SelectionCriterion};
use shiftbench_store::{
    BaselineUpdate, EvaluationResult, Manifest, ManifestRun, ResultStore, RunRecord,
};

use crate::checkpoint_selection::{score_checkpoint, select_checkpoint};

pub struct SuiteResults {
    pub manifest: Manifest,
    /// The manifest's runs that have a record.
    pub runs: Vec<RecordedRun>,
    /// The manifest's validation runs that have a record.
    pub validation_runs: Vec<RecordedRun>,
    pub baseline_history: Vec<BaselineUpdate>,
    /// One message per file that could not be read.
    pub read_errors: BTreeSet<String>,
}

pub struct RecordedRun {
    pub planned: ManifestRun,
    pub record: RunRecord,
    pub origin: RecordOrigin,
}

/// How a record's key relates to the running code and the manifest's platform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecordOrigin {
    Current,
    OtherPlatform,
    OtherCode,
}

impl RecordOrigin {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::OtherPlatform => "other platform",
            Self::OtherCode => "other code",
        }
    }
}

/// Returns whether the running code would give a record the key that it has.
pub type CodeCheck<'a> = dyn Fn(&RunRecord) -> bool + Sync + 'a;

impl SuiteResults {
    /// Loads each run's record, or else the best record with the same identity.
    pub fn load(
        manifest: Manifest,
        store: &ResultStore,
        has_current_code: &CodeCheck,
    ) -> Result<Self> {
        let stored_ids = store.list_run_ids()?;
        let mut read_errors = BTreeSet::new();
        let mut load_runs = |planned_runs: &[ManifestRun]| -> Vec<RecordedRun> {
            let (runs, errors): (Vec<_>, Vec<_>) = planned_runs
                .par_iter()
                .map(|planned| find_best_record(planned, has_current_code, &stored_ids, store))
                .unzip();
            read_errors.extend(errors.into_iter().flatten());
            runs.into_iter().flatten().collect()
        };
        let runs = load_runs(&manifest.runs);
        let validation_runs = load_runs(&manifest.validation_runs);
        let baseline =
            store.read_baseline(&manifest.suite, &manifest.profile).unwrap_or_else(|error| {
                read_errors.insert(format!("{error:#}"));
                None
            });
        let baseline_history = baseline.unwrap_or_default().history;
        Ok(Self { manifest, runs, validation_runs, baseline_history, read_errors })
    }

    pub fn list_all_runs(&self) -> impl Iterator<Item = &RecordedRun> {
        self.runs.iter().chain(&self.validation_runs)
    }

    /// Returns the suite's criterion, followed by every other one that some run has scores for.
    pub fn list_criteria(&self) -> Vec<SelectionCriterion> {
        let outputs = self.runs.iter().filter_map(|run| run.record.output());
        let checkpoints: Vec<&EvaluationResult> = outputs
            .flat_map(|output| &output.checkpoints)
            .filter(|checkpoint| checkpoint.target.accuracy.is_some())
            .collect();
        let mut criteria = vec![self.manifest.selection];
        for criterion in SelectionCriterion::ALL {
            // Shallow methods have label-free scores only for their last round.
            let can_select = !(self.manifest.deterministic && criterion.is_label_free());
            let has_scores = checkpoints
                .iter()
                .any(|checkpoint| score_checkpoint(criterion, checkpoint).is_some());
            if criterion != self.manifest.selection && can_select && has_scores {
                criteria.push(criterion);
            }
        }
        criteria
    }

    /// Returns the title and the cause of each failed run.
    pub fn list_failures(&self) -> Vec<String> {
        let describe_failure = |run: &RecordedRun| {
            Some(format!(
                "{}: {}",
                self.format_run_title(&run.planned),
                run.record.failure()?.cause
            ))
        };
        self.list_all_runs().filter_map(describe_failure).collect()
    }

    /// Returns the title of each run that predicts one class at its last step.
    pub fn list_collapsed_runs(&self) -> Vec<String> {
        let collapsed_runs =
            self.runs.iter().filter(|run| run.is_collapsed(SelectionCriterion::Last));
        collapsed_runs.map(|run| self.format_run_title(&run.planned)).collect()
    }

    pub fn format_run_title(&self, run: &ManifestRun) -> String {
        let method = self.manifest.rows[run.row].format_title();
        format!("{method}, {}, seed {}", self.manifest.tasks[run.task], run.seed)
    }
}

/// Returns the best record of `planned`, and one message per record that cannot be read.
fn find_best_record(
    planned: &ManifestRun,
    has_current_code: &CodeCheck,
    stored_ids: &[String],
    store: &ResultStore,
) -> (Option<RecordedRun>, Vec<String>) {
    let prefix = planned.identity.to_short_hex();
    let first_index = stored_ids.partition_point(|id| *id < prefix);
    let mut records = Vec::new();
    let mut errors = Vec::new();
    for run_id in stored_ids[first_index..].iter().take_while(|id| id.starts_with(&prefix)) {
        match store.read_record(run_id) {
            Ok(record) => records.extend(record),
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    let is_planned = |record: &RunRecord| record.key.run_id() == planned.run_id;
    let best = records
        .into_iter()
        .max_by_key(|record| (is_planned(record), has_current_code(record), record.written_at));
    let run = best.map(|record| {
        let origin = match (has_current_code(&record), is_planned(&record)) {
            (false, _) => RecordOrigin::OtherCode,
            (true, false) => RecordOrigin::OtherPlatform,
            (true, true) => RecordOrigin::Current,
        };
        RecordedRun { planned: planned.clone(), record, origin }
    });
    (run, errors)
}

impl RecordedRun {
    pub fn select_checkpoint(&self, criterion: SelectionCriterion) -> Option<&EvaluationResult> {
        select_checkpoint(criterion, &self.record.output()?.checkpoints)
    }

    /// Returns the checkpoint that `criterion` selects, or the last one if it has no scores.
    pub fn select_checkpoint_or_last(
        &self,
        criterion: SelectionCriterion,
    ) -> Option<&EvaluationResult> {
        self.select_checkpoint(criterion)
            .or_else(|| self.select_checkpoint(SelectionCriterion::Last))
    }

    pub fn has_failed(&self) -> bool {
        self.record.failure().is_some()
    }

    pub fn is_collapsed(&self, criterion: SelectionCriterion) -> bool {
        self.select_checkpoint(criterion).is_some_and(|checkpoint| checkpoint.target.collapsed)
    }

    /// Returns the value at the JSON `pointer` in the run's config, if it has one.
    pub fn get_config_value<T: DeserializeOwned>(&self, pointer: &str) -> Option<T> {
        T::deserialize(self.record.config.pointer(pointer)?).ok()
    }

    pub fn get_classes(&self) -> Vec<String> {
        self.get_config_value("/data/classes").unwrap_or_default()
    }

    /// Returns the hash of the target. Shallow runs of format 1 store it under another key.
    pub fn get_target_digest(&self) -> Option<Digest> {
        self.get_config_value("/data/target").or_else(|| self.get_config_value("/target/content"))
    }
}
