//! The baseline that `check` compares a suite's runs with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shiftbench_core::Digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GateBaseline {
    pub runs: Vec<BaselineRun>,
    /// In chronological order.
    pub history: Vec<BaselineUpdate>,
}

/// The result of one run when the baseline was accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineRun {
    /// The row's label and variant.
    pub method: String,
    pub task: String,
    pub seed: u64,
    pub digest: Digest,
    /// The accuracy at the last step, in percent. Other criteria can jump between checkpoints.
    pub accuracy: f64,
    #[serde(rename = "samples")]
    pub sample_count: usize,
    pub first_losses: BTreeMap<String, Vec<f32>>,
    /// `None` for a run that rounding differences cannot affect.
    pub noise: Option<NoiseEstimate>,
}

/// How much perturbations of the rounding changed a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NoiseEstimate {
    /// The change in accuracy under each perturbation.
    pub accuracy: Vec<f64>,
    /// The maximum absolute change in each initial loss.
    pub first_losses: BTreeMap<String, Vec<f32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineUpdate {
    /// The commit that was checked out.
    pub commit: String,
    /// The mean accuracy of each method over tasks and seeds.
    pub accuracies: BTreeMap<String, f64>,
}

impl BaselineRun {
    pub fn to_key(&self) -> (&str, &str, u64) {
        (&self.method, &self.task, self.seed)
    }
}
