//! The samples that one run trains on, validates on and is scored on.

use anyhow::{Result, bail, ensure};
use shiftbench_config::DeepRunConfig;

use crate::{
    dataset::{Domain, Sample},
    domain_subset::DomainSubset,
    holdout::{HoldoutIndices, split_sources},
    task_data::TaskData,
};

/// The fraction of the target on which an upper bound is scored.
const UPPER_BOUND_TEST_FRACTION: f64 = 0.2;

/// Some samples of a subset, in hash order.
pub struct SampleSelection<'a> {
    pub subset: &'a DomainSubset,
    pub indices: Vec<usize>,
}

impl<'a> SampleSelection<'a> {
    pub fn from_whole_subset(subset: &'a DomainSubset) -> Self {
        Self { subset, indices: (0..subset.sample_count()).collect() }
    }

    pub fn samples(&self) -> impl Iterator<Item = &'a Sample> {
        self.indices.iter().map(|&index| &self.subset.domain.samples[index])
    }

    pub fn list_labels(&self) -> Vec<usize> {
        self.samples().filter_map(|sample| sample.label).collect()
    }

    /// Selects this selection's entries from `values`, which has one per sample of the subset.
    pub fn gather_values(&self, values: &[usize]) -> Vec<usize> {
        self.indices.iter().map(|&index| values[index]).collect()
    }
}

pub struct SourceSplit<'a> {
    pub train: SampleSelection<'a>,
    pub validation: SampleSelection<'a>,
}

impl<'a> SourceSplit<'a> {
    fn new(subset: &'a DomainSubset, indices: HoldoutIndices) -> Self {
        Self {
            train: SampleSelection { subset, indices: indices.train },
            validation: SampleSelection { subset, indices: indices.validation },
        }
    }
}

pub struct RunSplits<'a> {
    pub sources: Vec<SourceSplit<'a>>,
    pub target: Option<SampleSelection<'a>>,
}

impl<'a> RunSplits<'a> {
    pub fn for_run(data: &'a TaskData, config: &DeepRunConfig) -> Result<Self> {
        Self::new(data, config.train.holdout(), config.data.upper_bound, config.seed)
    }

    pub fn new(
        data: &'a TaskData,
        holdout_fraction: f64,
        is_upper_bound: bool,
        seed: u64,
    ) -> Result<Self> {
        let task_name = &data.task.name;
        let splits = match &data.target {
            Some(target) if is_upper_bound => Self::split_target(target, holdout_fraction, seed),
            target => {
                let domains: Vec<&Domain> =
                    data.sources.iter().map(|subset| &subset.domain).collect();
                let sources =
                    data.sources.iter().zip(split_sources(&domains, holdout_fraction, seed));
                Self {
                    sources: sources
                        .map(|(subset, indices)| SourceSplit::new(subset, indices))
                        .collect(),
                    target: target.as_ref().map(SampleSelection::from_whole_subset),
                }
            }
        };
        ensure!(
            splits.target.as_ref().is_none_or(|target| !target.indices.is_empty()),
            "task {task_name}: the target's classes are too small to split for an upper bound"
        );
        ensure!(
            holdout_fraction == 0.0 || splits.has_validation_samples(),
            "task {task_name}: the classes or groups are too small to hold out any sample; raise train.holdout, or set it to 0"
        );
        if let Some(source) = splits.sources.iter().find(|source| source.train.indices.is_empty()) {
            bail!(
                "task {task_name}: `{}` has only duplicates of held-out samples",
                source.train.subset.domain.name
            );
        }
        Ok(splits)
    }

    /// Splits the target into a test part and a labeled part, which is the only source.
    fn split_target(target: &'a DomainSubset, holdout_fraction: f64, seed: u64) -> Self {
        let indices = split_sources(&[&target.domain], UPPER_BOUND_TEST_FRACTION, seed).remove(0);
        let SourceSplit { train: labeled, validation: test } = SourceSplit::new(target, indices);
        let labeled_domain = Domain::new(String::new(), labeled.samples().cloned().collect());
        let mut indices = split_sources(&[&labeled_domain], holdout_fraction, seed).remove(0);
        for index in indices.train.iter_mut().chain(&mut indices.validation) {
            *index = labeled.indices[*index];
        }
        Self { sources: vec![SourceSplit::new(target, indices)], target: Some(test) }
    }

    pub fn has_validation_samples(&self) -> bool {
        self.sources.iter().any(|source| !source.validation.indices.is_empty())
    }
}
