//! The interface between the engine and a method family.

use std::any::Any;

use anyhow::Result;
use faer::Mat;
use shiftbench_config::{
    Architecture, BatchNormPolicy, DeepRunConfig, MethodFamily, Precision, Protocol,
    ResolvedDataConfig, ResolvedRunConfig,
};
use shiftbench_data::TaskSize;
use shiftbench_store::{Platform, RunOutcome};

use crate::{
    input_provider::InputProvider,
    planned_run::{PlannedRun, RunCell},
    run_context::RunContext,
};

pub trait Runner: Sync {
    fn family(&self) -> MethodFamily;

    /// Fills in everything that the result of a cell depends on.
    fn resolve_run(
        &self,
        context: &RunContext,
        cell: &RunCell,
        data: ResolvedDataConfig,
        size: &TaskSize,
    ) -> Result<ResolvedRunConfig>;

    /// Rejects a resolved run that has no meaning, such as a loss that reaches no parameter.
    fn validate_run(&self, _config: &ResolvedRunConfig) -> Result<()> {
        Ok(())
    }

    /// Returns the components of `revisions.toml` that the family adds to a run's key. The
    /// planner adds those that read and score the data.
    fn list_components(&self, context: &RunContext, config: &ResolvedRunConfig) -> Vec<String>;

    fn describe_platform(&self, context: &RunContext, config: &ResolvedRunConfig) -> Platform;

    /// Returns an error if the run cannot fit into memory. It may time a few steps.
    fn estimate_cost(
        &self,
        context: &RunContext,
        config: &ResolvedRunConfig,
        size: &TaskSize,
    ) -> Result<RunCost>;

    /// Reads the inputs of `runs`, so that bad input stops a suite before any run starts.
    fn prepare_runs<'a>(
        &'a self,
        runs: &[&'a PlannedRun],
        inputs: &InputProvider<'a>,
    ) -> Result<RunBatch<'a>>;

    /// Returns the features of up to `max_count` training samples of each source and then of the
    /// target, under the run's cached final weights. Returns `None` if the family learns none.
    fn compute_trained_features(
        &self,
        _run: &PlannedRun,
        _inputs: &InputProvider,
        _max_count: usize,
    ) -> Option<Result<Vec<Mat<f64>>>> {
        None
    }
}

pub struct RunCost {
    pub peak_bytes: u64,
    /// `None` if the duration cannot be estimated.
    pub seconds: Option<f64>,
}

/// A run whose inputs are ready.
pub trait PreparedRun: Send {
    /// Executes the run, and calls `on_step` with the number of completed steps.
    fn execute_run(
        self: Box<Self>,
        worker: &mut WorkerSlot,
        on_step: &mut dyn FnMut(usize),
    ) -> RunOutcome;
}

/// The prepared runs of one family.
pub struct RunBatch<'a> {
    /// In the order of the planned runs.
    pub runs: Vec<Box<dyn PreparedRun + 'a>>,
    /// A partition of the indices of `runs`. A worker prefers to stay within one group.
    pub groups: Vec<Vec<usize>>,
    pub worker_count: usize,
}

impl<'a> RunBatch<'a> {
    /// Creates a batch whose runs start in order.
    pub fn in_order(runs: Vec<Box<dyn PreparedRun + 'a>>, worker_count: usize) -> Self {
        Self { groups: vec![(0..runs.len()).collect()], runs, worker_count }
    }
}

/// One of the threads that execute a batch.
pub struct WorkerSlot {
    pub index: usize,
    pub worker_count: usize,
    /// Whatever the family keeps between the runs of this worker, such as a child process.
    pub state: Option<Box<dyn Any>>,
}

/// Resolves the config of a run that trains with a seed and a validation split.
pub fn resolve_training_config(
    context: &RunContext,
    cell: &RunCell,
    data: ResolvedDataConfig,
    size: &TaskSize,
) -> Result<DeepRunConfig> {
    let protocol = if data.target.is_some() { context.protocol } else { Protocol::Generalization };
    let is_target_visible = protocol == Protocol::Adaptation || cell.method.upper_bound;
    let samples_per_epoch = if is_target_visible {
        size.target_sample_count
    } else {
        size.source_sample_counts.iter().copied().max().expect("a task has a source")
    };
    let backbone = context.resolve_backbone(cell.method)?;
    let mut config =
        DeepRunConfig::new(protocol, cell.method, backbone, data, samples_per_epoch, cell.seed);
    config.train.learning_rate.0 *= context.learning_rate_factor;
    Ok(config)
}

/// Returns an upper estimate of the peak memory of a process that trains `config` on a CPU.
pub fn estimate_training_bytes(config: &DeepRunConfig) -> u64 {
    let Some(backbone) = config.model.trainable_backbone() else { return 700 << 20 };
    // The first value covers the process, the weights and the optimizer. The second covers the
    // bfloat16 activations of one input pixel.
    let (fixed_bytes, bytes_per_pixel) = match backbone.architecture {
        Architecture::Tiny => (500 << 20, 80),
        Architecture::Resnet18 => (900 << 20, 300),
        Architecture::Resnet50 => (1200 << 20, 800),
    };
    let precision_factor = if backbone.precision == Precision::Float32 { 2 } else { 1 };
    let batch_norm_factor = if config.model.batch_norm == BatchNormPolicy::Frozen { 1 } else { 2 };
    let image_count = config.train.batch_size.0 * (config.source_count() + 1);
    let pixel_count = image_count * backbone.image_size.pow(2);
    fixed_bytes + (pixel_count * bytes_per_pixel * precision_factor * batch_norm_factor) as u64
}

/// Returns the config of a run that [`resolve_training_config`] resolved.
pub fn get_training_config(config: &ResolvedRunConfig) -> &DeepRunConfig {
    config.as_trained().expect("a runner receives only the configs that it resolved")
}
