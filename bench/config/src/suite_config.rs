//! A validated suite: one profile of a suite file, with every `--set` applied.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use shiftbench_core::{SelectionCriterion, format_unknown_name_error};

use crate::{
    dataset_config::DatasetConfig,
    keywords::Protocol,
    method_config::MethodConfig,
    method_schema::MethodFamily,
    method_variant::MethodVariant,
    published_results::PublishedResults,
    task::{Task, TaskSelection},
};

#[derive(Clone, Debug)]
pub struct SuiteConfig {
    pub name: String,
    pub description: String,
    pub profile: String,
    pub protocol: Protocol,
    pub tasks: TaskSelection,
    /// The classes that the targets of partial tasks keep.
    pub target_classes: BTreeSet<String>,
    pub seeds: Vec<u64>,
    /// The criterion that selects the checkpoints of the headline table.
    pub selection: SelectionCriterion,
    /// The criterion that selects among the points of a sweep or search.
    pub pick: Option<SelectionCriterion>,
    /// The label of the method that the detail figures show; empty for the last method.
    pub featured: String,
    pub published: PublishedResults,
    pub dataset: DatasetConfig,
    pub rows: Vec<MethodVariant>,
}

impl SuiteConfig {
    /// Returns whether no method uses random numbers.
    pub fn is_deterministic(&self) -> bool {
        self.rows.iter().all(MethodVariant::is_deterministic)
    }

    /// Returns whether any run needs libtorch. Only shallow methods on tables do not.
    pub fn needs_network_backend(&self) -> bool {
        let mut configs = self.rows.iter().flat_map(MethodVariant::list_configs);
        self.dataset.is_images() || configs.any(|config| config.family == MethodFamily::Deep)
    }

    pub fn first_method_config(&self) -> &MethodConfig {
        self.rows.iter().flat_map(MethodVariant::list_configs).next().expect("a suite has a method")
    }

    /// Returns the tasks over `domains`. The `unlabeled_indices` can only be targets.
    pub fn create_tasks(&self, domains: &[&str], unlabeled_indices: &[usize]) -> Result<Vec<Task>> {
        let tasks =
            self.tasks.create_tasks(domains, unlabeled_indices, !self.target_classes.is_empty())?;
        let task_names: Vec<&str> = tasks.iter().map(|task| task.name.as_str()).collect();
        for row in &self.rows {
            for task in row.list_overridden_tasks() {
                ensure!(
                    task_names.contains(&task.as_str()),
                    "per_task of method {}: {}",
                    row.label,
                    format_unknown_name_error("task", task, task_names)
                );
            }
        }
        Ok(tasks)
    }
}
