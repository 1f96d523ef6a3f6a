//! Estimates the duration of runs, for `--dry-run`.

use std::{collections::HashMap, fmt, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use indicatif::HumanDuration;
use shiftbench_config::{BackboneConfig, DatasetConfig, ResolvedDataConfig, ResolvedRunConfig};
use shiftbench_core::{Digest, MemoCache, time_after_warmup};
use shiftbench_data::{DatasetCatalogEntry, TaskSize};

use crate::{
    experiment::Experiment,
    plan::Plan,
    planned_run::{PlannedRun, RunCell, list_cells},
    runner::RunCost,
};

/// The number of images on which a frozen backbone is timed.
const TIMED_IMAGE_COUNT: usize = 4;

pub struct TimeEstimate<'a> {
    experiment: &'a Experiment<'a>,
    costs: Vec<RunCost>,
    seconds_per_image: MemoCache<Digest, f64>,
    /// The seconds to compute each missing feature file.
    extraction_seconds: HashMap<PathBuf, f64>,
}

impl<'a> TimeEstimate<'a> {
    pub fn for_runs(plan: &'a Plan, runs: &[&PlannedRun]) -> Result<Self> {
        let inputs = plan.create_input_provider();
        let mut estimate = Self::new(plan.experiment);
        for run in runs {
            estimate.add_run(&run.cell, &run.config, &run.data.count_samples())?;
            let Some(backbone) = run.config.frozen_backbone() else { continue };
            for subset in run.data.subsets() {
                let image_count = plan.data.dataset.domains[subset.domain_index].samples.len();
                estimate.add_extraction(
                    backbone,
                    inputs.get_extracted_path(subset.domain_index, backbone),
                    image_count,
                )?;
            }
        }
        Ok(estimate)
    }

    fn new(experiment: &'a Experiment) -> Self {
        Self {
            experiment,
            costs: Vec::new(),
            seconds_per_image: MemoCache::default(),
            extraction_seconds: HashMap::new(),
        }
    }

    fn add_run(
        &mut self,
        cell: &RunCell,
        config: &ResolvedRunConfig,
        size: &TaskSize,
    ) -> Result<()> {
        let runner = self.experiment.engine.find_runner(cell.method.family)?;
        let cost = runner.estimate_cost(&self.experiment.context, config, size);
        self.costs.push(cost.with_context(|| cell.format_title())?);
        Ok(())
    }

    fn add_extraction(
        &mut self,
        backbone: &BackboneConfig,
        path: PathBuf,
        image_count: usize,
    ) -> Result<()> {
        if path.exists() {
            return Ok(());
        }
        let seconds =
            self.seconds_per_image.get_or_try_insert(Digest::hash_json(backbone), || {
                let host = self.experiment.context.inference_host();
                let backend = host.require_backend()?;
                let weights = backend.read_backbone_weights(
                    &BackboneConfig { weights: None, ..backbone.clone() },
                    None,
                )?;
                let mut extract =
                    backend.load_backbone(backbone, &weights, host.resources.get_placement(0))?;
                let pixels = vec![128; TIMED_IMAGE_COUNT * backbone.image_size.pow(2) * 3];
                Ok(time_after_warmup(|| drop(extract(&pixels))) / TIMED_IMAGE_COUNT as f64)
            })?;
        self.extraction_seconds.insert(path, seconds * image_count as f64);
        Ok(())
    }
}

impl fmt::Display for TimeEstimate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timed: Vec<&RunCost> =
            self.costs.iter().filter(|cost| cost.seconds.is_some()).collect();
        let worker_count = self
            .experiment
            .context
            .resources
            .count_workers(timed.iter().map(|cost| cost.peak_bytes));
        let seconds: f64 = timed
            .iter()
            .filter_map(|cost| cost.seconds)
            .chain(self.extraction_seconds.values().copied())
            .sum();
        let duration =
            Duration::try_from_secs_f64(seconds / worker_count as f64).unwrap_or(Duration::MAX);
        write!(
            f,
            "{} to run, {worker_count} at a time: about {}",
            timed.len(),
            HumanDuration(duration)
        )?;
        let untimed_count = self.costs.len() - timed.len();
        if untimed_count > 0 {
            write!(f, "; and {untimed_count} runs of other programs, whose time is not known")?;
        }
        Ok(())
    }
}

/// What can be said about a suite whose data set has not been downloaded.
#[derive(Default)]
pub struct CatalogPreview<'a> {
    pub run_titles: Vec<String>,
    /// Only for images, since the catalog does not have the feature dimension of tables.
    pub estimate: Option<TimeEstimate<'a>>,
}

/// Lists and estimates the runs from the suite and the catalog `entry` alone.
pub fn preview_from_catalog<'a>(
    experiment: &'a Experiment,
    entry: &DatasetCatalogEntry,
) -> Result<CatalogPreview<'a>> {
    let suite = &experiment.suite;
    let mut domain_names: Vec<&str> = Vec::new();
    let mut unlabeled_indices = Vec::new();
    match &suite.dataset {
        DatasetConfig::Images { lists, .. } if lists.is_empty() => {
            domain_names.extend(entry.domains.keys().map(String::as_str))
        }
        DatasetConfig::Images { .. } => {}
        DatasetConfig::Tables(domains) => {
            for domain in domains.iter().filter(|domain| domain.layout.domain.is_none()) {
                if domain.layout.labels.is_none() {
                    unlabeled_indices.push(domain_names.len());
                }
                domain_names.push(&domain.name);
            }
        }
    }
    if domain_names.is_empty() {
        return Ok(CatalogPreview::default());
    }
    let tasks = experiment.create_tasks(&domain_names, &unlabeled_indices)?;
    let mut cells = list_cells(suite, &Vec::from_iter(&tasks));
    cells.retain(|cell| cell.matches_filter(&experiment.filter));
    let run_titles = cells.iter().map(RunCell::format_title).collect();
    if !suite.dataset.is_images() {
        return Ok(CatalogPreview { run_titles, estimate: None });
    }

    let count_images = |domain_index: usize| entry.domains[domain_names[domain_index]];
    let mut estimate = TimeEstimate::new(experiment);
    for cell in &cells {
        let task = cell.task;
        let size = TaskSize {
            source_sample_counts: task.sources.iter().copied().map(count_images).collect(),
            target_sample_count: task.target.map_or(0, count_images),
        };
        let data = ResolvedDataConfig {
            classes: vec![String::new(); entry.class_count],
            sources: vec![entry.sha256; task.sources.len()],
            target: task.target.map(|_| entry.sha256),
            ..ResolvedDataConfig::default()
        };
        let config = experiment.resolve_run(cell, data, &size)?;
        estimate.add_run(cell, &config, &size)?;
        let Some(backbone) = config.frozen_backbone() else { continue };
        for &domain_index in task.sources.iter().chain(&task.target) {
            let path = experiment
                .context
                .cache
                .get_features_path(Digest::hash_json(&(domain_index, backbone)));
            estimate.add_extraction(backbone, path, count_images(domain_index))?;
        }
    }
    Ok(CatalogPreview { run_titles, estimate: Some(estimate) })
}
