//! The stored result of one run.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use shiftbench_core::{Digest, DigestBuilder, FeatureNorms, Revisions, SelectionCriterion};

use crate::target_score::TargetScore;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub key: RunKey,
    /// The JSON that `key.identity` is the hash of. It is untyped, so that a record stays readable
    /// when the config types change.
    #[serde(rename = "settings")]
    pub config: serde_json::Value,
    /// The revisions that `key.code` is derived from. Empty before format 3, and for imported runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: Revisions,
    /// The commit that the executable was built from, if it was built in a repository.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub commit: String,
    /// Seconds since 1970.
    pub written_at: u64,
    #[serde(flatten)]
    pub outcome: RunOutcome,
}

/// Runs with equal keys have bitwise identical results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunKey {
    pub identity: Digest,
    pub code: Digest,
    pub platform: Platform,
}

impl RunKey {
    /// Returns the run's ID. It starts with the identity, so the records of one run sort together.
    pub fn run_id(&self) -> String {
        let producer_digest = DigestBuilder::default()
            .append(self.code)
            .append(Digest::hash_json(&self.platform))
            .finish();
        format!("{}-{}", self.identity.to_short_hex(), &producer_digest.to_short_hex()[..8])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub device: String,
    pub instruction_set: String,
    /// The numerical library, its version and a hash of its build.
    pub library: String,
    pub threads: usize,
}

/// Formats the hardware and the library, without the thread count.
impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}, {}", self.device, self.instruction_set, self.library)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum RunOutcome {
    Ok(RunOutput),
    Failed(RunFailure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunOutput {
    /// The hash of the final weights and of every checkpoint's predictions.
    pub digest: Digest,
    pub weights_digest: Digest,
    #[serde(flatten)]
    pub timings: Timings,
    pub checkpoints: Vec<EvaluationResult>,
    /// The weight that the method gave each source sample, in file order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instance_weights: Vec<f32>,
    /// The values of each loss term at the first steps.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub first_losses: BTreeMap<String, Vec<f32>>,
    /// The learned state of a method's classifier, such as each source's class weights.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub learned: BTreeMap<String, Vec<f32>>,
    /// The embedding of each source and then of the target, at the last step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "portraits")]
    pub embeddings: Vec<EmbeddingSummary>,
}

impl RunOutput {
    pub fn new(
        weights_digest: Digest,
        timings: Timings,
        checkpoints: Vec<EvaluationResult>,
    ) -> Self {
        let predictions = checkpoints.iter().map(|checkpoint| checkpoint.target.predictions);
        let digest = [weights_digest].into_iter().chain(predictions).collect();
        Self {
            digest,
            weights_digest,
            timings,
            checkpoints,
            instance_weights: Vec::new(),
            first_losses: BTreeMap::new(),
            learned: BTreeMap::new(),
            embeddings: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timings {
    pub train_seconds: f64,
    /// `None` if prediction is part of fitting.
    pub predict_seconds: Option<f64>,
    /// The training throughput, without the first two steps.
    pub train_images_per_second: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EvaluationResult {
    /// The number of completed steps, or the round of a shallow method.
    pub step: usize,
    /// The weight that a shallow method gave its class-conditional terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mu: Option<f64>,
    /// Each loss term's mean since the previous checkpoint.
    pub losses: BTreeMap<String, f64>,
    /// The accuracy, in percent, on each source that has held-out samples.
    pub source_validation: Vec<f64>,
    pub target: TargetScore,
    /// The scores that need no target labels. Empty for a labeled target under `generalization`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub label_free: BTreeMap<SelectionCriterion, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub norms: Option<FeatureNorms>,
    /// Whether this is the only output of an external program, which every criterion selects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "only_answer")]
    pub is_single_output: bool,
    /// For an imported run, the score of this checkpoint under each criterion that can select it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(rename = "merits")]
    pub imported_scores: BTreeMap<SelectionCriterion, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunFailure {
    pub cause: String,
    /// Whether the same run would fail again. Other failures, such as a crash, are retried.
    #[serde(rename = "repeats")]
    pub is_deterministic: bool,
}

impl RunRecord {
    /// Returns whether executing the run again would give the same outcome.
    pub fn is_final(&self) -> bool {
        !matches!(self.outcome, RunOutcome::Failed(RunFailure { is_deterministic: false, .. }))
    }

    pub fn output(&self) -> Option<&RunOutput> {
        match &self.outcome {
            RunOutcome::Ok(output) => Some(output),
            RunOutcome::Failed(_) => None,
        }
    }

    pub fn failure(&self) -> Option<&RunFailure> {
        match &self.outcome {
            RunOutcome::Ok(_) => None,
            RunOutcome::Failed(failure) => Some(failure),
        }
    }
}

impl Timings {
    /// Creates the timings of a method that fits and predicts in one call.
    pub fn from_fit_seconds(train_seconds: f64) -> Self {
        Self { train_seconds, ..Self::default() }
    }
}

impl RunFailure {
    /// Creates a failure that the next `bench` retries. Paths are removed from `cause`.
    pub fn create_retryable(cause: &str) -> Self {
        Self { cause: strip_directories(cause), is_deterministic: false }
    }
}

/// Replaces each path in `text` by its file name, because records must not contain local paths.
pub fn strip_directories(text: &str) -> String {
    let strip_word = |word| match str::rsplit_once(word, '/') {
        Some((directory, file_name)) if directory.contains('/') => file_name,
        _ => word,
    };
    text.split(' ').map(strip_word).collect::<Vec<_>>().join(" ")
}

/// A small summary of one domain's features, for figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingSummary {
    /// Some of the domain's samples in a joint t-SNE of all domains, on a 256 × 256 grid.
    pub points: Vec<[u8; 2]>,
    pub labels: Vec<usize>,
    /// The characteristic function at increasing frequencies: real and imaginary thousandths.
    pub characteristic: Vec<[i16; 2]>,
}
