//! The accuracy gate: compares recomputed runs with their baseline.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use shiftbench_core::compute_mean;
use shiftbench_store::BaselineRun;

use crate::gate_tolerances::Tolerances;

/// A recomputed run, or the cause of its failure.
pub struct ActualResult {
    pub method: String,
    pub task: String,
    pub seed: u64,
    pub outcome: Result<BaselineRun, String>,
}

/// The check of one run, or of one method's mean.
#[derive(Serialize)]
pub struct GateCase {
    pub method: String,
    pub name: String,
    pub faults: Vec<String>,
}

pub struct MethodComparison {
    pub method: String,
    pub expected_accuracy: f64,
    /// `None` if a run is missing or failed.
    pub actual_accuracy: Option<f64>,
    pub tolerance: f64,
    pub run_count: usize,
    pub identical_run_count: usize,
    pub has_passed: bool,
}

#[derive(Default)]
pub struct GateVerdict {
    pub methods: Vec<MethodComparison>,
    pub cases: Vec<GateCase>,
    /// The number of finished runs that are not bitwise identical to the baseline.
    pub changed_run_count: usize,
    pub requires_identical_digests: bool,
}

/// Compares `actual_results` with those runs of `baseline` for which `is_selected` is true.
pub fn evaluate_gate(
    baseline: &[BaselineRun],
    is_selected: impl Fn(&BaselineRun) -> bool,
    actual_results: &[ActualResult],
    requires_identical_digests: bool,
) -> GateVerdict {
    let mut runs_by_method: Vec<Vec<&BaselineRun>> = Vec::new();
    for run in baseline {
        match runs_by_method.iter_mut().find(|runs| runs[0].method == run.method) {
            Some(runs) => runs.push(run),
            None => runs_by_method.push(vec![run]),
        }
    }
    // A few runs can underestimate the noise, so the median over the methods is a lower bound.
    let mut noise_levels: Vec<f64> = runs_by_method
        .iter()
        .filter(|runs| runs[0].noise.is_some())
        .map(|runs| Tolerances::new(runs).noise)
        .collect();
    noise_levels.sort_by(f64::total_cmp);
    let median_noise = noise_levels.get(noise_levels.len() / 2).copied().unwrap_or(0.0);

    let mut unmatched: OutcomesByKey = actual_results
        .iter()
        .map(|run| ((&*run.method, &*run.task, run.seed), &run.outcome))
        .collect();
    let mut verdict = GateVerdict { requires_identical_digests, ..GateVerdict::default() };
    for mut runs in runs_by_method {
        let mut tolerances = Tolerances::new(&runs);
        tolerances.noise = tolerances.noise.max(median_noise);
        runs.retain(|run| is_selected(run));
        if !runs.is_empty() {
            verdict.add_method(&runs, &tolerances, &mut unmatched);
        }
    }
    for (method, task, seed) in unmatched.into_keys() {
        let faults = vec!["the baseline has no such run".into()];
        verdict.cases.push(GateCase {
            method: method.into(),
            name: format!("{task}, seed {seed}"),
            faults,
        });
    }
    verdict
}

type OutcomesByKey<'a> = BTreeMap<(&'a str, &'a str, u64), &'a Result<BaselineRun, String>>;

impl GateVerdict {
    pub fn has_passed(&self) -> bool {
        self.cases.iter().all(|case| case.faults.is_empty())
    }

    /// Checks the `expected_runs` of one method, and removes their outcomes from `unmatched`.
    fn add_method<'a>(
        &mut self,
        expected_runs: &[&'a BaselineRun],
        tolerances: &Tolerances,
        unmatched: &mut OutcomesByKey<'a>,
    ) {
        let method = &expected_runs[0].method;
        let mut cases = Vec::new();
        let mut accuracies = Vec::new();
        let mut identical_run_count = 0;
        for expected in expected_runs {
            let faults = match unmatched.remove(&expected.to_key()) {
                None => vec!["the run is missing".into()],
                Some(Err(cause)) => vec![format!("the run failed: {cause}")],
                Some(Ok(actual)) => {
                    accuracies.push(actual.accuracy);
                    identical_run_count += usize::from(actual.digest == expected.digest);
                    self.find_run_faults(expected, actual, tolerances)
                }
            };
            cases.push(GateCase {
                method: method.clone(),
                name: format!("{}, seed {}", expected.task, expected.seed),
                faults,
            });
        }
        self.changed_run_count += accuracies.len() - identical_run_count;

        let tolerance = tolerances.compute_mean_tolerance(expected_runs);
        let expected_accuracy = compute_mean(expected_runs.iter().map(|run| run.accuracy));
        let actual_accuracy =
            (accuracies.len() == expected_runs.len()).then(|| compute_mean(accuracies));
        let mut faults = Vec::new();
        if let Some(change) = actual_accuracy.map(|actual| actual - expected_accuracy)
            && change.abs() > tolerance
        {
            faults.push(format!(
                "the mean moved by {change:+.2} points, and may move by {tolerance:.2}"
            ));
        }
        cases.push(GateCase { method: method.clone(), name: "mean".into(), faults });

        self.methods.push(MethodComparison {
            method: method.clone(),
            expected_accuracy,
            actual_accuracy,
            tolerance,
            run_count: expected_runs.len(),
            identical_run_count,
            has_passed: cases.iter().all(|case| case.faults.is_empty()),
        });
        self.cases.extend(cases);
    }

    fn find_run_faults(
        &self,
        expected: &BaselineRun,
        actual: &BaselineRun,
        tolerances: &Tolerances,
    ) -> Vec<String> {
        let mut faults = Vec::new();
        let change = actual.accuracy - expected.accuracy;
        let tolerance = tolerances.compute_run_tolerance(expected);
        if change.abs() > tolerance {
            faults.push(format!(
                "the accuracy moved by {change:+.2} points, and may move by {tolerance:.2}"
            ));
        }
        if actual.sample_count != expected.sample_count {
            faults.push(format!(
                "the run scored {} samples, not {}",
                actual.sample_count, expected.sample_count
            ));
        }
        if !actual.first_losses.keys().eq(expected.first_losses.keys()) {
            faults.push("the run has other loss terms".into());
        }
        for (term, expected_losses) in &expected.first_losses {
            let Some(actual_losses) = actual.first_losses.get(term) else { continue };
            for (step, (&expected_loss, &actual_loss)) in
                expected_losses.iter().zip(actual_losses).enumerate()
            {
                if (actual_loss - expected_loss).abs()
                    > tolerances.compute_loss_tolerance(term, step, expected_loss)
                {
                    faults.push(format!(
                        "the {term} loss at step {} is {actual_loss}, and was {expected_loss}",
                        step + 1
                    ));
                    break;
                }
            }
        }
        if self.requires_identical_digests && actual.digest != expected.digest {
            faults.push("the bits changed".into());
        }
        faults
    }
}
