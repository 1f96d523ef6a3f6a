//! How far the runs of one method may deviate from the gate's baseline.

use std::collections::BTreeMap;

use shiftbench_core::compute_mean;
use shiftbench_store::{BaselineRun, NoiseEstimate};

/// A tolerance is this multiple of the root mean square change under perturbations. A run's is
/// wider than a mean's, because a gate has many runs and rounding occasionally moves one far.
const MEAN_TOLERANCE_FACTOR: f64 = 4.0;
const RUN_TOLERANCE_FACTOR: f64 = 6.0;
/// An initial loss may change by this multiple of its largest change under any perturbation...
const LOSS_TOLERANCE_FACTOR: f32 = 4.0;
/// ...plus this fraction of its value, because the perturbations ran on only one machine.
const RELATIVE_LOSS_TOLERANCE: f32 = 0.005;

pub(crate) struct Tolerances {
    /// The root mean square accuracy change under the strongest perturbation, in points.
    pub noise: f64,
    /// The largest absolute mean accuracy change under one perturbation.
    drift: f64,
    /// The largest change of each initial loss, by term and step.
    loss_noise: BTreeMap<(String, usize), f32>,
}

impl Tolerances {
    pub fn new(runs: &[&BaselineRun]) -> Self {
        let estimates: Vec<&NoiseEstimate> =
            runs.iter().filter_map(|run| run.noise.as_ref()).collect();
        let mut tolerances = Self { noise: 0.0, drift: 0.0, loss_noise: BTreeMap::new() };
        // A perturbation that changes nothing is uninformative, so the maximum is taken.
        let perturbation_count =
            estimates.iter().map(|estimate| estimate.accuracy.len()).max().unwrap_or(0);
        for perturbation in 0..perturbation_count {
            let changes: Vec<f64> = estimates
                .iter()
                .filter_map(|estimate| estimate.accuracy.get(perturbation))
                .copied()
                .collect();
            let mean_square =
                changes.iter().map(|change| change * change).sum::<f64>() / runs.len() as f64;
            tolerances.noise = tolerances.noise.max(mean_square.sqrt());
            tolerances.drift =
                tolerances.drift.max(changes.iter().sum::<f64>().abs() / runs.len() as f64);
        }
        for (term, changes) in estimates.iter().flat_map(|estimate| &estimate.first_losses) {
            for (step, &change) in changes.iter().enumerate() {
                let max_change = tolerances.loss_noise.entry((term.clone(), step)).or_default();
                *max_change = max_change.max(change);
            }
        }
        tolerances
    }

    pub fn compute_run_tolerance(&self, run: &BaselineRun) -> f64 {
        let points_per_sample = 100.0 / run.sample_count as f64;
        let tolerance = match run.noise {
            Some(_) => (RUN_TOLERANCE_FACTOR * self.noise).max(3.0 * points_per_sample),
            None => points_per_sample,
        };
        tolerance + 1e-9
    }

    pub fn compute_mean_tolerance(&self, runs: &[&BaselineRun]) -> f64 {
        let points_per_sample =
            compute_mean(runs.iter().map(|run| 100.0 / run.sample_count as f64));
        let noise = if runs[0].noise.is_some() { self.noise } else { 0.0 };
        let tolerance = self.drift + MEAN_TOLERANCE_FACTOR * noise / (runs.len() as f64).sqrt();
        tolerance.max(points_per_sample) + 1e-9
    }

    pub fn compute_loss_tolerance(&self, term: &str, step: usize, expected_loss: f32) -> f32 {
        let noise = self.loss_noise.get(&(term.into(), step)).unwrap_or(&0.0);
        LOSS_TOLERANCE_FACTOR * noise + RELATIVE_LOSS_TOLERANCE * expected_loss.abs() + 1e-6
    }
}
