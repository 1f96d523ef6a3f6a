//! The frozen encoding of a run's identity.
//!
//! The identity is the SHA-256 of the JSON of [`RunIdentity`] with sorted keys, and records store
//! that JSON as `settings`. Every key below is hashed, so none may be renamed or removed. A new
//! field must be skipped at the value that gives the earlier behavior.

use std::ops::Not;

use serde::Serialize;
use serde_json::Value;

use crate::digest::Digest;

/// Everything that determines a run's result, apart from the code and the platform.
#[derive(Serialize)]
#[serde(untagged)]
pub enum RunIdentity {
    /// A deep method or an external program.
    Trained {
        protocol: String,
        model: ModelIdentity,
        train: Box<TrainIdentity>,
        terms: Vec<MethodIdentity>,
        data: DatasetIdentity,
        seed: u64,
    },
    /// A shallow method, which is deterministic and therefore has no seed.
    Shallow {
        method: MethodIdentity,
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<BackboneIdentity>,
        data: DatasetIdentity,
    },
}

impl RunIdentity {
    pub fn compute_digest(&self) -> Digest {
        Digest::hash_json(self)
    }
}

#[derive(Serialize)]
pub struct MethodIdentity {
    pub name: String,
    /// The serialized hyperparameter struct of the method.
    #[serde(rename = "settings")]
    pub hyperparameters: Value,
}

#[derive(Serialize)]
pub struct BackboneIdentity {
    pub architecture: String,
    pub weights: Option<Digest>,
    pub image_size: usize,
    pub centre_crop: f64,
    pub precision: String,
}

#[derive(Serialize)]
pub struct ModelIdentity {
    #[serde(flatten)]
    pub backbone: Option<BackboneIdentity>,
    pub frozen_features: bool,
    pub batch_norm: String,
    #[serde(skip_serializing_if = "Not::not")]
    pub adabn: bool,
    pub frozen_stages: usize,
    pub head: String,
    pub head_width: usize,
    pub head_norm: bool,
    pub dropout: f64,
}

#[derive(Serialize)]
pub struct TrainIdentity {
    pub steps: usize,
    pub batch_size: usize,
    pub optimiser: String,
    pub learning_rate: f64,
    pub backbone_rate: f64,
    pub schedule: String,
    pub slowdown: f64,
    pub momentum: f64,
    pub backbone_momentum: Option<f64>,
    pub weight_decay: f64,
    pub source_only: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swad: Option<&'static str>,
    pub score_every: usize,
    pub holdout: f64,
    pub augment: AugmentationIdentity,
}

#[derive(Serialize)]
pub struct AugmentationIdentity {
    pub crop: f64,
    pub flip: bool,
    pub jitter: f64,
    pub greyscale: f64,
}

#[derive(Serialize)]
pub struct DatasetIdentity {
    pub classes: Vec<String>,
    pub sources: Vec<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Digest>,
    #[serde(skip_serializing_if = "Not::not")]
    pub unlabelled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target_classes: Vec<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub upper_bound: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub width: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preprocess: Vec<Vec<String>>,
}
