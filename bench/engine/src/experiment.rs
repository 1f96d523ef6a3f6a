//! A suite under one profile, on the selected devices.

use anyhow::{Context, Result, ensure};
use shiftbench_config::{
    ResolvedDataConfig, ResolvedRunConfig, RunFilter, SuiteConfig, SuiteFile, Task,
};
use shiftbench_data::TaskSize;
use tracing::{debug, info};

use crate::{
    engine::Engine,
    network_backend::BackendRequiredError,
    options::{DirectoryOptions, SuiteOptions},
    planned_run::RunCell,
    platform::select_devices,
    resources::Resources,
    run_context::RunContext,
};

pub struct Experiment<'a> {
    pub engine: &'a Engine,
    pub suite: SuiteConfig,
    pub(crate) filter: RunFilter,
    pub context: RunContext<'a>,
}

impl<'a> Experiment<'a> {
    /// Resolves the suite and opens its devices. Returns [`BackendRequiredError`], before it logs
    /// anything, if the suite needs a network and `engine` has no backend.
    pub fn open(
        options: &SuiteOptions,
        directories: &DirectoryOptions,
        engine: &'a Engine,
    ) -> Result<Self> {
        let file = SuiteFile::open(&options.suite, &options.set)?;
        let device_choice = options.compute.device;
        let profile = match &options.profile {
            Some(profile) => profile.clone(),
            None => file.select_default_profile(|| {
                Ok(select_devices(device_choice, engine.backend())?[0].is_gpu())
            })?,
        };
        let suite = file.resolve_profile(&profile, &engine.method_schemas)?;
        let filter = RunFilter::parse(&options.only, &suite)?;
        let backend = if suite.needs_network_backend() {
            Some(engine.backend().ok_or(BackendRequiredError)?)
        } else {
            None
        };

        let cpu_resources = Resources::open_cpu(&options.compute)?;
        let resources = if suite.is_deterministic() && backend.is_none() {
            if device_choice.requires_gpu() {
                select_devices(device_choice, None)?;
            }
            cpu_resources.clone()
        } else {
            Resources::open(&options.compute, backend)?
        };
        let reason = if options.profile.is_none() { " (no --profile given)" } else { "" };
        info!(
            "{}: profile {profile}{reason}, on {} ({})",
            suite.name,
            resources.format_device_names(),
            resources.platform.device
        );
        debug!("platform: {}", resources.platform);

        let context =
            RunContext::new(&suite, backend, resources, cpu_resources, directories.open_storage()?);
        Ok(Self { engine, suite, filter, context })
    }

    /// Opens an experiment that reuses no computed feature and caches no model.
    pub fn open_uncached(
        options: &SuiteOptions,
        directories: &DirectoryOptions,
        engine: &'a Engine,
    ) -> Result<Self> {
        let mut experiment = Self::open(options, directories, engine)?;
        experiment.context.use_temporary_cache(
            tempfile::tempdir().context("cannot create a temporary directory")?,
        );
        Ok(experiment)
    }

    pub(crate) fn create_tasks(
        &self,
        domain_names: &[&str],
        unlabeled_indices: &[usize],
    ) -> Result<Vec<Task>> {
        let tasks = self.suite.create_tasks(domain_names, unlabeled_indices)?;
        self.filter.validate_tasks(&tasks)?;
        Ok(tasks)
    }

    pub(crate) fn resolve_run(
        &self,
        cell: &RunCell,
        data: ResolvedDataConfig,
        size: &TaskSize,
    ) -> Result<ResolvedRunConfig> {
        let has_target_labels = data.target.is_some() && !data.is_target_unlabeled;
        ensure!(
            !cell.method.upper_bound || has_target_labels,
            "an upper bound needs the target's labels"
        );
        let runner = self.engine.find_runner(cell.method.family)?;
        let config = runner.resolve_run(&self.context, cell, data, size)?;
        runner.validate_run(&config)?;
        Ok(config)
    }
}
