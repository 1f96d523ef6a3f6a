//! The runner of deep methods. Each run trains in a worker process, and is scored in this one.

use std::sync::Arc;

use anyhow::Result;
use faer::Mat;
use shiftbench_config::{MethodFamily, ResolvedDataConfig, ResolvedRunConfig};
use shiftbench_core::{Digest, MemoCache};
use shiftbench_data::{RunSplits, TaskSize};
use shiftbench_deep::{
    DeepRegistry, LabeledSamples, ResumeConfig, SourceInput, StepTimeEstimate, TargetInput,
    TrainingJob,
};
use shiftbench_engine::{
    GroundTruth, InputProvider, PlannedRun, PreparedRun, Resources, RunBatch, RunCell, RunContext,
    RunCost, Runner, WorkerSlot, estimate_training_bytes, get_training_config,
    resolve_training_config,
};
use shiftbench_store::{Platform, RunOutcome};

use crate::{
    scoring::score_run,
    torch_backend::open_placement,
    worker_client::WorkerClient,
    worker_protocol::{CheckpointPolicy, WorkerConfig, WorkerJob},
};

pub(crate) struct DeepRunner {
    registry: Arc<DeepRegistry>,
    step_times: MemoCache<Digest, StepTimeEstimate>,
}

impl DeepRunner {
    pub fn new(registry: Arc<DeepRegistry>) -> Self {
        Self { registry, step_times: MemoCache::default() }
    }
}

impl Runner for DeepRunner {
    fn family(&self) -> MethodFamily {
        MethodFamily::Deep
    }

    fn resolve_run(
        &self,
        context: &RunContext,
        cell: &RunCell,
        data: ResolvedDataConfig,
        size: &TaskSize,
    ) -> Result<ResolvedRunConfig> {
        Ok(ResolvedRunConfig::Deep(resolve_training_config(context, cell, data, size)?.into()))
    }

    fn validate_run(&self, config: &ResolvedRunConfig) -> Result<()> {
        self.registry.validate_run(get_training_config(config))
    }

    fn list_components(&self, context: &RunContext, config: &ResolvedRunConfig) -> Vec<String> {
        let config = get_training_config(config);
        let resources = &context.resources;
        let mut components =
            Vec::from(["splits", "trainer", resources.get_kernels_component()].map(String::from));
        components.extend(config.terms.iter().map(|term| format!("method/{}", term.name)));
        if let Some(backbone) = config.model.trainable_backbone() {
            components.push("augmentation".into());
            components.extend(resources.list_backbone_components(backbone));
        }
        components
    }

    fn describe_platform(&self, context: &RunContext, _: &ResolvedRunConfig) -> Platform {
        context.resources.platform.clone()
    }

    fn estimate_cost(
        &self,
        context: &RunContext,
        config: &ResolvedRunConfig,
        size: &TaskSize,
    ) -> Result<RunCost> {
        let config = get_training_config(config);
        let key = Digest::hash_json(&(&config.model, &config.terms, config.source_count()));
        let step_time = self.step_times.get_or_try_insert(key, || {
            StepTimeEstimate::measure(
                config,
                &self.registry,
                &open_placement(context.resources.get_placement(0))?,
            )
        })?;
        let validation_count =
            (size.count_source_samples() as f64 * config.train.holdout()) as usize;
        let seconds =
            step_time.estimate_seconds(config, size.target_sample_count + validation_count);
        Ok(RunCost { peak_bytes: estimate_training_bytes(config), seconds: Some(seconds) })
    }

    fn prepare_runs<'a>(
        &'a self,
        runs: &[&'a PlannedRun],
        inputs: &InputProvider<'a>,
    ) -> Result<RunBatch<'a>> {
        let context = inputs.context;
        let mut prepared_runs: Vec<Box<dyn PreparedRun>> = Vec::new();
        for run in runs {
            let (training, truth) = create_training_job(run, inputs)?;
            let checkpoint_policy = context.caches_weights().then(|| CheckpointPolicy {
                last_path: context.cache.get_last_weights_path(&run.id),
                selected_path: context.cache.get_selected_weights_path(&run.id),
                selected_step: context.exported_step,
                criterion: context.selection,
            });
            prepared_runs.push(Box::new(DeepRun {
                resources: &context.resources,
                job: WorkerJob { training, checkpoint_policy },
                truth,
            }));
        }
        let peak_bytes =
            runs.iter().map(|run| estimate_training_bytes(get_training_config(&run.config)));
        Ok(RunBatch::in_order(prepared_runs, context.resources.count_workers(peak_bytes)))
    }

    fn compute_trained_features(
        &self,
        run: &PlannedRun,
        inputs: &InputProvider,
        max_count: usize,
    ) -> Option<Result<Vec<Mat<f64>>>> {
        let context = inputs.context;
        let weights_path = context.cache.get_last_weights_path(&run.id);
        Some(create_training_job(run, inputs).and_then(|(job, _)| {
            let device = open_placement(context.resources.get_placement(0))?;
            shiftbench_deep::compute_trained_features(
                &job,
                &weights_path,
                max_count,
                &self.registry,
                &device,
            )
        }))
    }
}

struct DeepRun<'a> {
    resources: &'a Resources,
    job: WorkerJob,
    truth: GroundTruth,
}

impl PreparedRun for DeepRun<'_> {
    fn execute_run(
        self: Box<Self>,
        worker: &mut WorkerSlot,
        on_step: &mut dyn FnMut(usize),
    ) -> RunOutcome {
        let state = worker.state.get_or_insert_with(|| {
            let placement = self.resources.get_placement(worker.index);
            Box::new(WorkerClient::new(WorkerConfig {
                device: placement.device,
                thread_count: placement.thread_count,
                loader_thread_count: self.resources.count_loader_threads(worker.worker_count),
            }))
        });
        let client: &mut WorkerClient =
            state.downcast_mut().expect("only this runner sets the state");
        match client.execute_job(&self.job, on_step) {
            Ok(result) => RunOutcome::Ok(score_run(&self.truth, result)),
            Err(failure) => RunOutcome::Failed(failure),
        }
    }
}

/// Separates what the worker receives from the labels that stay in this process.
fn create_training_job(
    run: &PlannedRun,
    inputs: &InputProvider,
) -> Result<(TrainingJob, GroundTruth)> {
    let context = inputs.context;
    let config = get_training_config(&run.config);
    let method = run.cell.method;
    let splits = RunSplits::for_run(run.data, config)?;
    let weights_path = inputs.fetch_weights(method, config.model.trainable_backbone())?;

    let mut sources = Vec::new();
    for source in &splits.sources {
        let file = inputs.prepare_file(source.train.subset, method, &config.model)?;
        let [train, validation] =
            [&source.train, &source.validation].map(|selection| LabeledSamples {
                sample_indices: selection.gather_values(&file.sample_indices),
                labels: selection.list_labels(),
            });
        sources.push(SourceInput { path: file.path, train, validation });
    }
    let mut target = None;
    if let Some(selection) = &splits.target {
        let file = inputs.prepare_file(selection.subset, method, &config.model)?;
        target = Some(TargetInput {
            sample_indices: selection.gather_values(&file.sample_indices),
            path: file.path,
        });
    }
    let resume = context.save_interval_seconds.map(|interval_seconds| ResumeConfig {
        path: context.cache.get_resume_path(&run.id),
        interval_seconds,
    });
    Ok((
        TrainingJob { config: config.clone(), weights_path, sources, target, resume },
        GroundTruth::from_splits(&splits),
    ))
}
