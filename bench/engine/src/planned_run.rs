//! One run of a suite, resolved and keyed.

use std::{collections::HashSet, time::SystemTime};

use anyhow::Result;
use serde_json::Value;
use shiftbench_config::{
    MethodConfig, MethodVariant, ResolvedRunConfig, RunFilter, SuiteConfig, Task,
};
use shiftbench_core::{Digest, Revisions};
use shiftbench_data::TaskData;
use shiftbench_store::{RunKey, RunOutcome, RunRecord};

/// One method variant on one task, with one seed.
#[derive(Clone, Copy)]
pub struct RunCell<'a> {
    pub method_index: usize,
    pub task_index: usize,
    pub variant: &'a MethodVariant,
    pub task: &'a Task,
    pub seed: u64,
    pub method: &'a MethodConfig,
}

impl RunCell<'_> {
    /// Returns the label of the method, followed by its variant.
    pub fn format_method(&self) -> String {
        format!("{} {}", self.variant.label, self.variant.variant).trim_end().into()
    }

    pub fn format_title(&self) -> String {
        format!("{}, {}, seed {}", self.format_method(), self.task.name, self.seed)
    }

    pub(crate) fn matches_filter(&self, filter: &RunFilter) -> bool {
        filter.matches_run(self.variant, &self.task.name, self.seed)
    }
}

/// Returns the cells ordered by seed, so that a complete table exists early.
pub(crate) fn list_cells<'a>(suite: &'a SuiteConfig, tasks: &[&'a Task]) -> Vec<RunCell<'a>> {
    let mut cells = Vec::new();
    for &seed in &suite.seeds {
        for (method_index, variant) in suite.rows.iter().enumerate() {
            for (task_index, task) in tasks.iter().enumerate() {
                if let Some(method) = variant.get_config(&task.name, seed) {
                    cells.push(RunCell { method_index, task_index, variant, task, seed, method });
                }
            }
        }
    }
    cells
}

pub struct PlannedRun<'a> {
    pub cell: RunCell<'a>,
    /// In a run for `domain-validation`, the name of the source that replaces the target.
    pub held_out_source: Option<&'a str>,
    pub data: &'a TaskData,
    pub config: ResolvedRunConfig,
    pub revisions: Revisions,
    pub key: RunKey,
    pub id: String,
}

impl PlannedRun<'_> {
    pub fn format_title(&self) -> String {
        match self.held_out_source {
            Some(source) => format!("{}, validating on {source}", self.cell.format_title()),
            None => self.cell.format_title(),
        }
    }

    /// Returns an id that is the same on every platform, whatever precision `auto` means there.
    pub fn compute_portable_id(&self) -> String {
        let mut identity = self.serialize_identity();
        if let Some(precision) = identity.pointer_mut("/model/precision") {
            *precision = self.cell.method.model.precision.to_string().into();
        }
        let mut revisions = self.revisions.clone();
        revisions.retain(|component, _| !component.starts_with("kernels/"));
        Digest::hash_json(&(identity, revisions)).to_short_hex()
    }

    pub(crate) fn serialize_identity(&self) -> Value {
        serde_json::to_value(self.config.to_identity()).expect("an identity has string keys")
    }

    pub(crate) fn create_record(&self, outcome: RunOutcome, commit: &str) -> Result<RunRecord> {
        Ok(RunRecord {
            key: self.key.clone(),
            config: self.serialize_identity(),
            revisions: self.revisions.clone(),
            commit: commit.into(),
            written_at: SystemTime::now().duration_since(std::time::UNIX_EPOCH)?.as_secs(),
            outcome,
        })
    }
}

/// Removes repeated runs. Cells with equal configs have the same run.
pub fn deduplicate_runs<'a>(
    runs: impl IntoIterator<Item = &'a PlannedRun<'a>>,
) -> Vec<&'a PlannedRun<'a>> {
    let mut ids = HashSet::new();
    runs.into_iter().filter(|run| ids.insert(&run.id)).collect()
}
