//! The inputs of one training run. They do not include the target's labels.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shiftbench_config::DeepRunConfig;

#[derive(Serialize, Deserialize)]
pub struct TrainingJob {
    pub config: DeepRunConfig,
    pub weights_path: Option<PathBuf>,
    pub sources: Vec<SourceInput>,
    pub target: Option<TargetInput>,
    pub resume: Option<ResumeConfig>,
}

impl TrainingJob {
    /// Returns the target's sample indices, which are empty if the run has no target.
    pub fn target_indices(&self) -> &[usize] {
        self.target.as_ref().map_or(&[], |target| &target.sample_indices)
    }
}

/// Where and how often the state of an unfinished run is saved.
#[derive(Serialize, Deserialize)]
pub struct ResumeConfig {
    pub path: PathBuf,
    pub interval_seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct SourceInput {
    /// A decoded image cache or a feature cache.
    pub path: PathBuf,
    pub train: LabeledSamples,
    pub validation: LabeledSamples,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LabeledSamples {
    /// Indices into the source's cache file.
    pub sample_indices: Vec<usize>,
    pub labels: Vec<usize>,
}

/// The target's samples, ordered by content hash, without labels or file names.
#[derive(Serialize, Deserialize)]
pub struct TargetInput {
    pub path: PathBuf,
    pub sample_indices: Vec<usize>,
}
