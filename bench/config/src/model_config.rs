//! The `[model]` table, and the model config that it resolves to.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::IntoDeserializer};
use shiftbench_core::Digest;

use crate::{
    inline_schema::impl_json_schema,
    keywords::{Architecture, BatchNormPolicy, HeadKind, Precision, PrecisionChoice},
    method_schema::MethodTerm,
    number::{BelowOne, Count, Fraction},
};

#[derive(Clone, Debug, PartialEq)]
pub enum BackboneSource {
    Named(Architecture),
    /// Weights in torchvision's naming.
    File(PathBuf),
}

impl_json_schema!(BackboneSource, {
    "anyOf": [{ "enum": ["resnet18", "resnet50", "tiny"] }, { "type": "string", "pattern": "[.]safetensors$" }]
});

impl<'de> Deserialize<'de> for BackboneSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.to_lowercase().ends_with(".safetensors") {
            return Ok(Self::File(text.into()));
        }
        Architecture::deserialize(text.into_deserializer()).map(Self::Named)
    }
}

/// The `[model]` table as written.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ModelConfig {
    pub backbone: BackboneSource,
    pub pretrained: bool,
    /// The input width and height. Below 32 a strided convolution would get a one-pixel input, for
    /// which oneDNN computes the bfloat16 weight gradient from uninitialized memory.
    pub image_size: Count<32, 1024>,
    /// The fraction of the width and height that the evaluation view keeps.
    pub centre_crop: Fraction,
    pub precision: PrecisionChoice,
    pub batch_norm: BatchNormPolicy,
    /// Re-estimates the batch-norm statistics on the target before predicting it.
    pub adabn: bool,
    /// How many of the five stages (the stem, `layer1` to `layer4`) do not train.
    pub frozen_stages: Count<0, 5>,
    /// Extracts each image's features once, from its evaluation view, and trains only the head.
    pub frozen_features: bool,
    pub head: Option<HeadKind>,
    pub head_width: Option<Count<1, 16_384>>,
    pub head_norm: bool,
    pub dropout: Option<BelowOne>,
}

impl Default for ModelConfig {
    fn default() -> Self {
        Self {
            backbone: BackboneSource::Named(Architecture::Resnet50),
            pretrained: true,
            image_size: Count(224),
            centre_crop: Fraction(1.0),
            precision: PrecisionChoice::Auto,
            batch_norm: BatchNormPolicy::Frozen,
            adabn: false,
            frozen_stages: Count(0),
            frozen_features: false,
            head: None,
            head_width: None,
            head_norm: true,
            dropout: None,
        }
    }
}

impl ModelConfig {
    /// The keys that apply only to images.
    pub(crate) const BACKBONE_KEYS: [&str; 6] =
        ["backbone", "pretrained", "image_size", "centre_crop", "precision", "frozen_stages"];
}

/// Everything that determines a backbone's features, with the weights identified by content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackboneConfig {
    pub architecture: Architecture,
    /// The digest of the pretrained weights file; `None` for random initial weights.
    pub weights: Option<Digest>,
    pub image_size: usize,
    pub centre_crop: f64,
    pub precision: Precision,
}

impl BackboneConfig {
    pub fn new(
        model: &ModelConfig,
        architecture: Architecture,
        weights: Option<Digest>,
        hardware_has_bfloat16: bool,
    ) -> Self {
        Self {
            architecture,
            weights: if model.pretrained { weights } else { None },
            image_size: model.image_size.0,
            centre_crop: model.centre_crop.0,
            precision: model.precision.resolve_precision(hardware_has_bfloat16),
        }
    }
}

/// A [`ModelConfig`] with its defaults filled in. Each key that has no effect has a canonical value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResolvedModelConfig {
    /// None on feature tables.
    #[serde(flatten)]
    pub backbone: Option<BackboneConfig>,
    /// Whether the network's inputs are features, from a table or from the frozen backbone.
    pub frozen_features: bool,
    pub batch_norm: BatchNormPolicy,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adabn: bool,
    pub frozen_stages: usize,
    pub head: HeadKind,
    pub head_width: usize,
    pub head_norm: bool,
    pub dropout: f64,
}

impl ResolvedModelConfig {
    pub fn new(model: &ModelConfig, backbone: Option<BackboneConfig>) -> Self {
        let frozen_features = model.frozen_features || backbone.is_none();
        // On frozen features, a penalty needs a hidden layer to train.
        let head = model.head.unwrap_or(if frozen_features {
            HeadKind::Bottleneck
        } else {
            HeadKind::Linear
        });
        let get_head_width = |default| model.head_width.map_or(default, |width| width.0);
        let (head_width, dropout) = match head {
            HeadKind::Linear => (0, 0.0),
            HeadKind::Bottleneck => (get_head_width(256), 0.0),
            HeadKind::Afn => (get_head_width(1000), 0.5),
        };
        Self {
            backbone,
            frozen_features,
            batch_norm: if frozen_features && model.batch_norm == BatchNormPolicy::Training {
                BatchNormPolicy::Frozen
            } else {
                model.batch_norm
            },
            adabn: model.adabn,
            frozen_stages: if frozen_features { 5 } else { model.frozen_stages.0 },
            head,
            head_width,
            head_norm: model.head_norm && head != HeadKind::Linear,
            dropout: model.dropout.map_or(dropout, |probability| probability.0),
        }
    }

    /// Returns the backbone if images pass through it at every training step.
    pub fn trainable_backbone(&self) -> Option<&BackboneConfig> {
        if self.frozen_features { None } else { self.backbone.as_ref() }
    }

    /// Returns the backbone if its features are extracted once, before training.
    pub fn frozen_backbone(&self) -> Option<&BackboneConfig> {
        if self.frozen_features { self.backbone.as_ref() } else { None }
    }
}

/// What an exported network stores in order to be rebuilt.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExportedModelConfig {
    pub model: ResolvedModelConfig,
    /// The terms that replace the head's classifier.
    pub terms: Vec<MethodTerm>,
    #[serde(rename = "sources")]
    pub source_count: usize,
    /// The evaluation batch size of the run, because results may depend on it bitwise.
    #[serde(rename = "batch")]
    pub batch_size: usize,
}
