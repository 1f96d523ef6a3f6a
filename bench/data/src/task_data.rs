//! The samples of one task.

use std::collections::BTreeSet;

use shiftbench_config::Task;

use crate::{dataset::SplitAssignment, domain_subset::DomainSubset};

/// The labels of these samples index `classes`, not the classes of the whole data set.
pub struct TaskData {
    pub task: Task,
    /// The classes of the sources, in ascending order.
    pub classes: Vec<String>,
    pub sources: Vec<DomainSubset>,
    pub target: Option<DomainSubset>,
    /// The classes that the target keeps; empty unless the task is partial.
    pub target_classes: Vec<String>,
}

/// The sample counts of a task's domains.
pub struct TaskSize {
    pub source_sample_counts: Vec<usize>,
    /// Zero if the task has no target.
    pub target_sample_count: usize,
}

impl TaskSize {
    pub fn count_source_samples(&self) -> usize {
        self.source_sample_counts.iter().sum()
    }
}

impl TaskData {
    /// Iterates over the sources and then the target.
    pub fn subsets(&self) -> impl Iterator<Item = &DomainSubset> {
        self.sources.iter().chain(&self.target)
    }

    pub fn count_samples(&self) -> TaskSize {
        TaskSize {
            source_sample_counts: self.sources.iter().map(DomainSubset::sample_count).collect(),
            target_sample_count: self.target.as_ref().map_or(0, DomainSubset::sample_count),
        }
    }

    pub fn has_labeled_target(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.domain.is_labeled())
    }

    /// Returns the sources, or the target if the run is an upper bound.
    pub fn get_training_domains(&self, is_upper_bound: bool) -> &[DomainSubset] {
        if is_upper_bound { self.target.as_slice() } else { &self.sources }
    }

    /// Counts the groups that have samples both in a source and in the target.
    pub fn count_overlapping_groups(&self) -> usize {
        let collect_groups = |subsets: &[DomainSubset]| -> BTreeSet<SplitAssignment> {
            let samples = subsets.iter().flat_map(|subset| &subset.domain.samples);
            samples
                .map(|sample| sample.split)
                .filter(|split| matches!(split, SplitAssignment::Group(_)))
                .collect()
        };
        collect_groups(&self.sources).intersection(&collect_groups(self.target.as_slice())).count()
    }
}
