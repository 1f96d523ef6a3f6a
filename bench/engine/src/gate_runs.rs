//! The runs of the regression gate: recomputing a suite, and measuring a new baseline.

use std::{collections::BTreeMap, process::Command};

use anyhow::{Result, anyhow, ensure};
use shiftbench_analysis::ActualResult;
use shiftbench_config::Precision;
use shiftbench_core::compute_mean;
use shiftbench_store::{
    BaselineRun, BaselineUpdate, GateBaseline, NoiseEstimate, RunOutcome, RunRecord,
};
use tracing::info;

use crate::{
    experiment::Experiment,
    options::{DirectoryOptions, SuiteOptions},
    plan::Plan,
    planned_run::{PlannedRun, deduplicate_runs},
    prepared_runs::PreparedRuns,
};

/// Emulates another processor's rounding in a run that has no precision to change.
const LEARNING_RATE_PERTURBATION: f64 = 1.0 + 1e-5;

/// A change that affects a run's rounding but not its meaning.
struct NoisePerturbation {
    description: &'static str,
    options: SuiteOptions,
    learning_rate_factor: f64,
}

/// Executes the selected runs that have a labeled target, and stores nothing.
pub fn recompute_gate_runs(experiment: &Experiment) -> Result<Vec<ActualResult>> {
    let plan = Plan::new(experiment)?;
    let runs = plan.list_runs()?;
    let mut selected = plan.select_runs(&runs)?;
    selected.retain(|run| run.held_out_source.is_none() && run.data.has_labeled_target());
    ensure!(
        !selected.is_empty(),
        "no selected run has a labelled target, so there is no accuracy to gate"
    );
    let records =
        PreparedRuns::new(&plan, &deduplicate_runs(selected.iter().copied()))?.compute_records()?;
    Ok(selected.iter().map(|run| create_actual_result(run, &records[&run.id])).collect())
}

/// Executes the selected runs, repeats them under each perturbation to measure their noise, and
/// stores them in `baseline`.
pub fn update_baseline(
    baseline: &mut GateBaseline,
    experiment: &Experiment,
    options: &SuiteOptions,
    directories: &DirectoryOptions,
) -> Result<()> {
    let mut runs = compute_baseline_runs(experiment)?;
    if runs.iter().any(|run| run.noise.is_some()) {
        for perturbation in list_noise_perturbations(experiment, options)? {
            info!("again with {}, to measure the noise", perturbation.description);
            let mut perturbed =
                Experiment::open_uncached(&perturbation.options, directories, experiment.engine)?;
            perturbed.context.learning_rate_factor = perturbation.learning_rate_factor;
            for (run, perturbed_run) in runs.iter_mut().zip(compute_baseline_runs(&perturbed)?) {
                add_noise_sample(run, &perturbed_run);
            }
        }
    }
    // With `--only`, the other runs of the baseline are kept.
    baseline.runs.retain(|old| {
        !options.only.is_empty() && runs.iter().all(|new| new.to_key() != old.to_key())
    });
    baseline.runs.extend(runs);

    let mut accuracies_by_method = BTreeMap::<String, Vec<f64>>::new();
    for run in &baseline.runs {
        accuracies_by_method.entry(run.method.clone()).or_default().push(run.accuracy);
    }
    let accuracies = accuracies_by_method
        .into_iter()
        .map(|(method, values)| (method, compute_mean(values)))
        .collect();
    baseline.history.push(BaselineUpdate { commit: read_working_directory_commit(), accuracies });
    Ok(())
}

fn create_actual_result(run: &PlannedRun, record: &RunRecord) -> ActualResult {
    let method = run.cell.format_method();
    let task = run.cell.task.name.clone();
    let seed = run.cell.seed;
    // Shallow methods on tables give the same predictions on every platform.
    let is_noisy = !run.cell.variant.is_deterministic() || run.config.frozen_backbone().is_some();
    let outcome = match &record.outcome {
        RunOutcome::Failed(failure) => Err(failure.cause.clone()),
        RunOutcome::Ok(output) => {
            let score = &output.checkpoints.last().expect("a finished run has a checkpoint").target;
            Ok(BaselineRun {
                method: method.clone(),
                task: task.clone(),
                seed,
                digest: output.digest,
                accuracy: score.accuracy.expect("the target has labels"),
                sample_count: score.sample_count,
                first_losses: output.first_losses.clone(),
                noise: is_noisy.then(NoiseEstimate::default),
            })
        }
    };
    ActualResult { method, task, seed, outcome }
}

fn compute_baseline_runs(experiment: &Experiment) -> Result<Vec<BaselineRun>> {
    let mut runs = Vec::new();
    for ActualResult { method, task, seed, outcome } in recompute_gate_runs(experiment)? {
        runs.push(outcome.map_err(|cause| {
            anyhow!("nothing was blessed, because {method}, {task}, seed {seed} failed: {cause}")
        })?);
    }
    Ok(runs)
}

fn add_noise_sample(run: &mut BaselineRun, perturbed: &BaselineRun) {
    let Some(noise) = &mut run.noise else { return };
    noise.accuracy.push(perturbed.accuracy - run.accuracy);
    for ((term, losses), perturbed_losses) in
        run.first_losses.iter().zip(perturbed.first_losses.values())
    {
        let max_differences =
            noise.first_losses.entry(term.clone()).or_insert_with(|| vec![0.0; losses.len()]);
        for (max_difference, (loss, perturbed_loss)) in
            max_differences.iter_mut().zip(losses.iter().zip(perturbed_losses))
        {
            *max_difference = max_difference.max((loss - perturbed_loss).abs());
        }
    }
}

fn list_noise_perturbations(
    experiment: &Experiment,
    options: &SuiteOptions,
) -> Result<[NoisePerturbation; 2]> {
    let mut threads = NoisePerturbation {
        description: "another number of threads",
        options: options.clone(),
        learning_rate_factor: 1.0,
    };
    threads.options.compute.threads = if options.compute.threads == 1 { 2 } else { 1 };

    let mut rounding = NoisePerturbation {
        description: "the other precision",
        options: options.clone(),
        learning_rate_factor: 1.0,
    };
    if let Some(backbone) =
        experiment.context.resolve_backbone(experiment.suite.first_method_config())?
    {
        let other_precision = match backbone.precision {
            Precision::Float32 => Precision::Bfloat16,
            Precision::Bfloat16 => Precision::Float32,
        };
        rounding.options.set.push(format!("model.precision={other_precision}"));
    } else {
        rounding.description = "a change in the learning rate's fifth digit";
        rounding.learning_rate_factor = LEARNING_RATE_PERTURBATION;
    }
    Ok([threads, rounding])
}

fn read_working_directory_commit() -> String {
    match Command::new("git").args(["rev-parse", "--short", "HEAD"]).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).trim().into()
        }
        _ => "unversioned".into(),
    }
}
