//! The runner of shallow methods. They run in threads of this process, so that they can reuse
//! each other's decompositions. A panic fails only its own run.

use std::{cmp::Reverse, collections::BTreeMap, panic, sync::Arc, time::Instant};

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use shiftbench_analysis::{compute_confidences, compute_label_free_scores, softmax_columns};
use shiftbench_config::{MethodFamily, ResolvedDataConfig, ResolvedRunConfig, ShallowRunConfig};
use shiftbench_data::{DomainSubset, TaskData, TaskSize};
use shiftbench_shallow::{
    AdaptationProblem, CostEstimate, DomainStack, FeatureDomain, FitResult, ProblemShape,
    ShallowRegistry, create_shallow_registry, set_matrix_thread_count,
};
use shiftbench_store::{
    EvaluationResult, Platform, RunFailure, RunOutcome, RunOutput, TargetScore, Timings,
};

use crate::{
    input_provider::InputProvider,
    planned_run::{PlannedRun, RunCell},
    resources::read_total_memory,
    run_context::RunContext,
    runner::{PreparedRun, RunBatch, RunCost, Runner, WorkerSlot},
};

/// The floating-point operations per second of one thread, averaged over whole runs on a recent
/// server core.
const OPERATIONS_PER_SECOND: f64 = 4e10;

pub(crate) struct ShallowRunner {
    registry: ShallowRegistry,
}

impl ShallowRunner {
    pub fn new() -> Self {
        Self { registry: create_shallow_registry() }
    }

    /// Fits one run with `config` in place of its own, and returns the model instead of scores.
    pub fn fit_model(
        &self,
        run: &PlannedRun,
        config: &ShallowRunConfig,
        inputs: &InputProvider,
    ) -> Result<FitResult> {
        set_matrix_thread_count(inputs.context.cpu_resources.platform.threads);
        let domains = load_domains(run, config, inputs)?;
        let stack = DomainStack::new(domains.clone());
        self.registry.fit(&config.method, &create_problem(&stack, &domains, run.data))
    }

    /// Returns an error if the run needs more than `memory_bytes`.
    fn estimate_fit_cost(
        &self,
        config: &ShallowRunConfig,
        size: &TaskSize,
        memory_bytes: u64,
    ) -> Result<CostEstimate> {
        let sample_count = size.count_source_samples() + size.target_sample_count;
        let shape = ProblemShape {
            // Without a target, a copy of the sources replaces it.
            sample_count: if config.data.target.is_some() {
                sample_count
            } else {
                2 * sample_count
            },
            feature_dim: config.feature_dim(),
            class_count: config.data.classes.len(),
        };
        let cost = self.registry.estimate_cost(&config.method, shape)?;
        ensure!(
            cost.peak_bytes() <= memory_bytes,
            "{sample_count} samples of {} features need about {}, and this machine has {}; {}",
            config.feature_dim(),
            HumanBytes(cost.peak_bytes()),
            HumanBytes(memory_bytes),
            cost.out_of_memory_hint,
        );
        Ok(cost)
    }
}

impl Runner for ShallowRunner {
    fn family(&self) -> MethodFamily {
        MethodFamily::Shallow
    }

    fn resolve_run(
        &self,
        context: &RunContext,
        cell: &RunCell,
        data: ResolvedDataConfig,
        _: &TaskSize,
    ) -> Result<ResolvedRunConfig> {
        let backbone = context.resolve_backbone(cell.method)?;
        let config = ShallowRunConfig { method: cell.method.terms[0].clone(), backbone, data };
        Ok(ResolvedRunConfig::Shallow(config.into()))
    }

    fn list_components(&self, _: &RunContext, config: &ResolvedRunConfig) -> Vec<String> {
        let method = format!("method/{}", get_shallow_config(config).method.name);
        vec!["shallow".into(), "preprocessing".into(), method]
    }

    fn describe_platform(&self, context: &RunContext, config: &ResolvedRunConfig) -> Platform {
        let mut platform = context.cpu_resources.platform.clone();
        if config.frozen_backbone().is_some() {
            let Platform { library, device, .. } = &context.resources.platform;
            platform.library += &format!(", on features from {library} on {device}");
        }
        platform
    }

    fn estimate_cost(
        &self,
        _: &RunContext,
        config: &ResolvedRunConfig,
        size: &TaskSize,
    ) -> Result<RunCost> {
        let cost = self.estimate_fit_cost(get_shallow_config(config), size, read_total_memory())?;
        Ok(RunCost {
            peak_bytes: cost.peak_bytes(),
            seconds: Some(cost.operation_count / OPERATIONS_PER_SECOND),
        })
    }

    fn prepare_runs<'a>(
        &'a self,
        runs: &[&'a PlannedRun],
        inputs: &InputProvider<'a>,
    ) -> Result<RunBatch<'a>> {
        let memory_bytes = read_total_memory();
        let mut costs = Vec::new();
        for run in runs {
            let cost = self.estimate_fit_cost(
                get_shallow_config(&run.config),
                &run.data.count_samples(),
                memory_bytes,
            );
            costs.push(cost.with_context(|| run.cell.format_title())?);
        }

        // Runs with the same domains and decomposition form a group with one `DomainStack`, which
        // is freed when the last of them ends.
        let resources = &inputs.context.cpu_resources;
        let mut groups: BTreeMap<_, (Arc<DomainStack>, Vec<usize>)> = BTreeMap::new();
        let mut prepared_runs: Vec<Box<dyn PreparedRun>> = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let config = get_shallow_config(&run.config);
            let domains = load_domains(run, config, inputs)?;
            let mut addresses: Vec<_> = domains.iter().map(Arc::as_ptr).collect();
            addresses.sort();
            let (stack, indices) = groups
                .entry((addresses, &costs[index].decomposition_key))
                .or_insert_with(|| (Arc::new(DomainStack::new(domains.clone())), Vec::new()));
            indices.push(index);
            prepared_runs.push(Box::new(ShallowRun {
                registry: &self.registry,
                config,
                data: run.data,
                domains,
                stack: Arc::clone(stack),
                thread_count: resources.platform.threads,
            }));
        }
        // The longest group starts first, so that the workers finish at about the same time.
        let mut groups: Vec<Vec<usize>> =
            groups.into_values().map(|(_, indices)| indices).collect();
        groups.sort_by_key(|group| {
            Reverse(group.iter().map(|&index| costs[index].operation_count).sum::<f64>() as u64)
        });
        let worker_count = resources.count_workers(costs.iter().map(CostEstimate::peak_bytes));
        Ok(RunBatch { runs: prepared_runs, groups, worker_count })
    }
}

struct ShallowRun<'a> {
    registry: &'a ShallowRegistry,
    config: &'a ShallowRunConfig,
    data: &'a TaskData,
    domains: Vec<Arc<FeatureDomain>>,
    stack: Arc<DomainStack>,
    thread_count: usize,
}

impl PreparedRun for ShallowRun<'_> {
    fn execute_run(
        self: Box<Self>,
        _: &mut WorkerSlot,
        on_step: &mut dyn FnMut(usize),
    ) -> RunOutcome {
        set_matrix_thread_count(self.thread_count);
        let start = Instant::now();
        let problem = create_problem(&self.stack, &self.domains, self.data);
        let fit = panic::AssertUnwindSafe(|| self.registry.fit(&self.config.method, &problem));
        let outcome = match panic::catch_unwind(fit) {
            Ok(Ok(result)) => {
                let timings = Timings::from_fit_seconds(start.elapsed().as_secs_f64());
                RunOutcome::Ok(score_fit(result, &problem, self.data, timings))
            }
            Ok(Err(error)) => RunOutcome::Failed(RunFailure {
                cause: format!("{error:#}"),
                is_deterministic: true,
            }),
            Err(_) => {
                RunOutcome::Failed(RunFailure::create_retryable("crashed: the method panicked"))
            }
        };
        on_step(1);
        outcome
    }
}

fn get_shallow_config(config: &ResolvedRunConfig) -> &ShallowRunConfig {
    match config {
        ResolvedRunConfig::Shallow(config) => config,
        _ => unreachable!("a runner receives only the configs that it resolved"),
    }
}

/// Returns the preprocessed sources, followed by the target.
fn load_domains(
    run: &PlannedRun,
    config: &ShallowRunConfig,
    inputs: &InputProvider,
) -> Result<Vec<Arc<FeatureDomain>>> {
    let mut domains = Vec::new();
    for subset in run.data.subsets() {
        domains.push(inputs.load_features(subset, run.cell.method, config.backbone.as_ref())?);
    }
    if run.data.target.is_none() {
        // The pooled sources replace the target, which leaves nothing to align.
        let pooled: Vec<f64> = domains.iter().flat_map(|domain| domain.values()).collect();
        domains.push(Arc::new(FeatureDomain::new(&pooled, config.feature_dim(), &[])?));
    }
    Ok(domains)
}

fn create_problem<'a>(
    stack: &'a DomainStack,
    domains: &'a [Arc<FeatureDomain>],
    data: &TaskData,
) -> AdaptationProblem<'a> {
    let labels = data.sources.iter().flat_map(DomainSubset::list_labels_in_record_order).collect();
    let (target, sources) = domains.split_last().expect("a task has a target");
    AdaptationProblem::new(stack, sources, labels, target)
}

fn score_fit(
    result: FitResult,
    problem: &AdaptationProblem,
    data: &TaskData,
    timings: Timings,
) -> RunOutput {
    let target_labels = data.target.as_ref().map(DomainSubset::list_labels_in_record_order);
    let probabilities = softmax_columns(result.logits);
    let mut checkpoints = Vec::new();
    for (round, step) in result.rounds.iter().zip(1..) {
        let mut checkpoint = EvaluationResult { step, mu: round.mu, ..EvaluationResult::default() };
        if let Some(labels) = &target_labels {
            let mut confidences = Vec::new();
            if step == result.rounds.len() {
                checkpoint.label_free = compute_label_free_scores(probabilities.as_ref());
                confidences =
                    problem.reorder_to_file_order(&compute_confidences(probabilities.as_ref()));
            }
            checkpoint.target = TargetScore::new(&round.predictions, &confidences, labels);
        }
        checkpoints.push(checkpoint);
    }
    RunOutput {
        instance_weights: result
            .instance_weights
            .iter()
            .flatten()
            .map(|&weight| weight as f32)
            .collect(),
        ..RunOutput::new(result.weights_digest, timings, checkpoints)
    }
}
