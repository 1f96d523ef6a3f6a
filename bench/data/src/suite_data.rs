//! A suite's images or tables, and the selection of each task's samples from them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use shiftbench_config::{DatasetConfig, MethodConfig, PreprocessingStep, ResolvedDataConfig, Task};
use shiftbench_core::format_unknown_name_error;

use crate::{
    dataset::{MultiDomainDataset, Sample, SampleOrigin, SplitAssignment, reject_similar_names},
    domain_subset::DomainSubset,
    images::{directory_layout::read_image_directory, list_layout::read_listed_domains},
    storage::DataStorage,
    tables::loading::{LoadedTable, create_table_dataset, load_tables},
    task_data::TaskData,
};

pub struct SuiteData {
    pub dataset: MultiDomainDataset,
    /// One table per domain; empty for images.
    pub tables: Vec<LoadedTable>,
    /// The base of the image paths.
    image_root: PathBuf,
}

impl SuiteData {
    pub fn load(config: &DatasetConfig, storage: &DataStorage) -> Result<Self> {
        let data = match config {
            DatasetConfig::Images { location, exclude, lists } if lists.is_empty() => {
                let listing = storage.list_dataset(location)?.exclude_files(exclude)?;
                Self {
                    dataset: read_image_directory(&listing)?,
                    tables: Vec::new(),
                    image_root: listing.root,
                }
            }
            DatasetConfig::Images { location, exclude, lists } => {
                let image_root = storage.resolve_directory(location)?;
                let dataset = read_listed_domains(&image_root, lists, exclude, storage.progress)?;
                Self { dataset, tables: Vec::new(), image_root }
            }
            DatasetConfig::Tables(domains) => {
                let tables = load_tables(domains, storage)?;
                Self { dataset: create_table_dataset(&tables), tables, image_root: PathBuf::new() }
            }
        };
        storage.progress.finish_stage();
        Ok(data)
    }

    pub fn list_domain_names(&self) -> Vec<&str> {
        self.dataset.domains.iter().map(|domain| domain.name.as_str()).collect()
    }

    pub fn list_unlabeled_domains(&self) -> Vec<usize> {
        let domains = &self.dataset.domains;
        (0..domains.len()).filter(|&index| !domains[index].is_labeled()).collect()
    }

    /// Selects the samples of `task`, or rejects it if its domains are incompatible.
    pub fn select_task_data(
        &self,
        task: Task,
        target_classes: &BTreeSet<String>,
    ) -> Result<TaskData> {
        let is_source_sample = |sample: &Sample| sample.split != SplitAssignment::Unused;
        let classes = self.list_classes(&task.sources, is_source_sample);
        let domain_indices: Vec<usize> = task.sources.iter().copied().chain(task.target).collect();
        if let Some(last_table) = self.tables.get(domain_indices[domain_indices.len() - 1]) {
            for &source in &task.sources {
                self.tables[source].validate_same_columns(last_table)?;
            }
            reject_similar_names(
                "classes",
                &self.list_classes(&domain_indices, |_| true),
                |_, _| false,
            )?;
        }
        ensure!(
            classes.len() >= 2,
            "task {}: the sources have only the class `{}`",
            task.name,
            classes[0]
        );

        let target_classes: Vec<String> =
            if task.partial { target_classes.iter().cloned().collect() } else { Vec::new() };
        if let Some(class) = target_classes.iter().find(|class| !classes.contains(class)) {
            bail!(
                "target_classes: {}",
                format_unknown_name_error("class", class, classes.iter().map(String::as_str))
            );
        }

        let mut sources = Vec::new();
        for &domain_index in &task.sources {
            sources.push(self.create_subset(domain_index, &classes, |sample| {
                is_source_sample(sample).then(|| sample.clone())
            }));
        }
        if !self.tables.is_empty() {
            // The order of the suite's keys must not affect the identity.
            sources.sort_by_key(|source| source.domain.digest);
        }
        let target = match task.target {
            Some(domain_index) => {
                Some(self.select_target(&task, domain_index, &classes, &target_classes)?)
            }
            None => None,
        };
        Ok(TaskData { task, classes, sources, target, target_classes })
    }

    fn select_target(
        &self,
        task: &Task,
        domain_index: usize,
        classes: &[String],
        target_classes: &[String],
    ) -> Result<DomainSubset> {
        let domain_name = self.describe_domain(domain_index);
        let is_target_class = |label: usize| target_classes.contains(&self.dataset.classes[label]);
        let is_scored = |sample: &Sample| {
            sample.is_test_sample && (!task.partial || sample.label.is_some_and(is_target_class))
        };
        for class in self.list_classes(&[domain_index], is_scored) {
            ensure!(
                classes.binary_search(&class).is_ok(),
                "task {}: {domain_name} has the class `{class}`, which no source has ({})",
                task.name,
                format_unknown_name_error("class", &class, classes.iter().map(String::as_str))
            );
        }
        let subset = self.create_subset(domain_index, classes, |sample| {
            // The training and validation lists apply only to sources.
            let split = match sample.split {
                SplitAssignment::Group(_) => sample.split,
                _ => SplitAssignment::Random,
            };
            is_scored(sample).then(|| Sample { split, ..sample.clone() })
        });
        ensure!(subset.sample_count() > 0, "{domain_name} has none of the `target_classes`");
        Ok(subset)
    }

    /// Returns the samples that `select_sample` keeps, with labels that index `classes`.
    pub fn create_subset(
        &self,
        domain_index: usize,
        classes: &[String],
        select_sample: impl Fn(&Sample) -> Option<Sample>,
    ) -> DomainSubset {
        let label_map: Vec<Option<usize>> =
            self.dataset.classes.iter().map(|class| classes.binary_search(class).ok()).collect();
        let mut subset =
            DomainSubset::new(domain_index, &self.dataset.domains[domain_index], |sample| {
                let sample = select_sample(sample)?;
                Some(Sample { label: sample.label.and_then(|label| label_map[label]), ..sample })
            });
        if let Some(table) = self.tables.get(domain_index) {
            subset.domain.digest = table.digest;
        }
        subset
    }

    pub fn resolve_data_config(
        &self,
        task_data: &TaskData,
        method: &MethodConfig,
    ) -> ResolvedDataConfig {
        let sources = task_data.get_training_domains(method.upper_bound);
        let target = task_data.target.as_ref();
        let mut preprocess: Vec<Vec<PreprocessingStep>> = sources
            .iter()
            .chain(target)
            .map(|subset| self.get_preprocessing_steps(subset, method).to_vec())
            .collect();
        if preprocess.iter().all(Vec::is_empty) {
            preprocess.clear();
        }
        let first_table = self.tables.get(task_data.sources[0].domain_index);
        ResolvedDataConfig {
            classes: task_data.classes.clone(),
            sources: sources.iter().map(|source| source.domain.digest).collect(),
            target: target.map(|target| target.domain.digest),
            is_target_unlabeled: target.is_some_and(|target| !target.domain.is_labeled()),
            target_classes: task_data.target_classes.clone(),
            upper_bound: method.upper_bound,
            table_feature_dim: first_table.map(|loaded| loaded.table.feature_dim),
            preprocess,
        }
    }

    /// Returns the method's preprocessing steps if it sets any, and otherwise the domain's.
    pub fn get_preprocessing_steps<'a>(
        &'a self,
        subset: &DomainSubset,
        method: &'a MethodConfig,
    ) -> &'a [PreprocessingStep] {
        let domain_steps =
            self.tables.get(subset.domain_index).map(|loaded| &loaded.config.preprocess);
        method.preprocess.as_ref().or(domain_steps).map_or(&[], Vec::as_slice)
    }

    /// Returns the path of the domain's table, or else its quoted name, for error messages.
    pub fn describe_domain(&self, domain_index: usize) -> String {
        match self.tables.get(domain_index) {
            Some(loaded) if loaded.config.layout.domain.is_none() => {
                loaded.path.display().to_string()
            }
            _ => format!("`{}`", self.dataset.domains[domain_index].name),
        }
    }

    /// Returns a row number or a relative image path, because results must not contain absolute
    /// paths. An image outside the data directory is named by its parent directory and file name.
    pub fn format_sample_name(&self, sample: &Sample) -> String {
        match &sample.origin {
            SampleOrigin::File(path) => match path.strip_prefix(&self.image_root) {
                Ok(relative_path) if relative_path.is_relative() => {
                    relative_path.display().to_string()
                }
                _ => format_path_suffix(path, 2),
            },
            SampleOrigin::Row(row_index) => (row_index + 1).to_string(),
        }
    }

    /// Returns the classes of the samples of `domain_indices` for which `is_included` is true.
    fn list_classes(
        &self,
        domain_indices: &[usize],
        is_included: impl Fn(&Sample) -> bool,
    ) -> Vec<String> {
        let samples = domain_indices.iter().flat_map(|&index| &self.dataset.domains[index].samples);
        let labels: BTreeSet<usize> = samples
            .filter(|sample| is_included(sample))
            .filter_map(|sample| sample.label)
            .collect();
        labels.into_iter().map(|label| self.dataset.classes[label].clone()).collect()
    }
}

/// Formats the last `component_count` components of `path`.
pub fn format_path_suffix(path: &Path, component_count: usize) -> String {
    let suffix: PathBuf =
        path.iter().skip(path.iter().count().saturating_sub(component_count)).collect();
    suffix.display().to_string()
}
