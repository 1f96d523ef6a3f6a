//! What a training run reports, and the interface through which its caller observes it.

use std::{collections::BTreeMap, fmt, ops::ControlFlow, path::Path};

use faer::Mat;
use serde::{Deserialize, Serialize};
use shiftbench_core::{Digest, FeatureNorms, SelectionCriterion};

/// The logs and counters of a run. It is saved with the weights, so that a run can resume.
#[derive(Default, Serialize, Deserialize)]
pub struct TrainState {
    pub evaluations: Vec<EvaluationLogEntry>,
    /// The values of each term at the first steps.
    pub first_losses: BTreeMap<String, Vec<f32>>,
    /// The time from sampling a batch to the optimizer step, summed over all steps.
    pub train_seconds: f64,
    pub predict_seconds: f64,
    /// The samples and the time of the steps after warm-up.
    pub(crate) timed_sample_count: usize,
    pub(crate) timed_seconds: f64,
    /// The number of completed steps, which is also the position in every RNG stream.
    pub(crate) global_step: usize,
}

impl TrainState {
    pub fn compute_samples_per_second(&self) -> f64 {
        self.timed_sample_count as f64 / self.timed_seconds
    }
}

pub struct TrainOutput {
    pub state: TrainState,
    pub weights_digest: Digest,
    /// What a method's classifier has learned, such as class weights.
    pub learned_values: BTreeMap<String, Vec<f32>>,
    /// The final features of the first training samples of each source and then of the target,
    /// with one column per sample.
    pub sample_features: Vec<Mat<f64>>,
}

#[derive(Serialize, Deserialize)]
pub struct EvaluationLogEntry {
    /// The number of completed steps.
    pub step: usize,
    /// The mean of each term since the previous evaluation.
    pub losses: BTreeMap<String, f64>,
    pub predictions: Predictions,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Predictions {
    /// The predicted classes of each source's validation samples.
    pub validation: Vec<Vec<usize>>,
    pub target: Vec<usize>,
    /// Empty for a labeled target under `generalization`, where nothing may be selected by it.
    pub label_free: LabelFreeScores,
    pub norms: Option<FeatureNorms>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LabelFreeScores {
    pub scores: BTreeMap<SelectionCriterion, f64>,
    /// The probability of each predicted class. Empty if the target has labels.
    pub confidences: Vec<f64>,
}

/// The decisions that the trainer leaves to its caller. The trainer neither scores nor selects.
pub trait TrainObserver {
    /// Called after each step. On `Break`, the run saves its state and returns an error.
    fn on_step(&self, global_step: usize) -> ControlFlow<()>;

    /// Scores the target's `logits`, which have one column per sample.
    fn score_target_logits(&self, logits: Mat<f64>) -> LabelFreeScores;

    /// Returns the path at which to save the weights of the last entry of `evaluations`, if any.
    fn select_weights_path(&self, evaluations: &[EvaluationLogEntry]) -> Option<&Path>;
}

/// The error of a run that reached NaN or infinity. Repeating the run gives the same error.
#[derive(Debug)]
pub struct DivergenceError(pub(crate) String);

impl fmt::Display for DivergenceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
