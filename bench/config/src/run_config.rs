//! The fully resolved config of one run.
//!
//! It holds everything that determines the result, and nothing else: no path, no name of a suite,
//! row or domain, and no loader thread count.

use serde::{Deserialize, Serialize};
use shiftbench_core::Digest;

use crate::{
    keywords::{PreprocessingStep, Protocol},
    method_config::MethodConfig,
    method_schema::MethodTerm,
    model_config::{BackboneConfig, ResolvedModelConfig},
    train_config::TrainConfig,
};

#[derive(Clone)]
pub enum ResolvedRunConfig {
    Deep(Box<DeepRunConfig>),
    Shallow(Box<ShallowRunConfig>),
    /// An external program receives the same config as a deep method.
    External(Box<DeepRunConfig>),
}

impl ResolvedRunConfig {
    /// Returns the config of a deep method or an external program.
    pub fn as_trained(&self) -> Option<&DeepRunConfig> {
        match self {
            Self::Deep(config) | Self::External(config) => Some(config),
            Self::Shallow(_) => None,
        }
    }

    /// Returns the backbone whose features the run reads, if the backbone does not train.
    pub fn frozen_backbone(&self) -> Option<&BackboneConfig> {
        match self {
            Self::Deep(config) | Self::External(config) => config.model.frozen_backbone(),
            Self::Shallow(config) => config.backbone.as_ref(),
        }
    }

    /// Returns the length of the run in the units of its progress bar.
    pub fn step_count(&self) -> usize {
        match self {
            Self::Deep(config) => config.train.steps(),
            Self::Shallow(_) | Self::External(_) => 1,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeepRunConfig {
    pub protocol: Protocol,
    pub model: ResolvedModelConfig,
    pub train: TrainConfig,
    pub terms: Vec<MethodTerm>,
    pub data: ResolvedDataConfig,
    pub seed: u64,
}

impl DeepRunConfig {
    pub fn new(
        protocol: Protocol,
        method: &MethodConfig,
        backbone: Option<BackboneConfig>,
        data: ResolvedDataConfig,
        samples_per_epoch: usize,
        seed: u64,
    ) -> Self {
        let model = ResolvedModelConfig::new(&method.model, backbone);
        let mut train = method.train.clone().convert_epochs_to_steps(samples_per_epoch);
        if model.frozen_features {
            train = train.reset_backbone_keys();
        }
        Self { protocol, model, train, terms: method.terms.clone(), data, seed }
    }

    pub fn head_input_dim(&self) -> usize {
        self.data.get_feature_dim(self.model.backbone.as_ref())
    }

    pub fn source_count(&self) -> usize {
        self.data.sources.len()
    }

    /// Returns the evaluation batch size: 512 for feature inputs, and `batch_size * source_count`
    /// for images, which is known to fit in memory because training uses it.
    pub fn evaluation_batch_size(&self) -> usize {
        match self.model.trainable_backbone() {
            Some(_) => self.train.batch_size.0 * self.source_count(),
            None => 512,
        }
    }

    /// Returns the number of sources, plus one for the target under `adaptation`.
    pub fn visible_domain_count(&self) -> usize {
        self.source_count() + usize::from(self.protocol == Protocol::Adaptation)
    }

    /// Returns whether label-free scores may be computed on the target. Under `generalization`
    /// nothing may be selected by a labeled target.
    pub fn allows_label_free_scores(&self) -> bool {
        self.protocol == Protocol::Adaptation || self.data.is_target_unlabeled
    }
}

/// The config of a shallow method, which is deterministic and therefore has no seed.
#[derive(Clone, Debug, PartialEq)]
pub struct ShallowRunConfig {
    pub method: MethodTerm,
    /// The frozen backbone that maps images to features; `None` for tables.
    pub backbone: Option<BackboneConfig>,
    pub data: ResolvedDataConfig,
}

impl ShallowRunConfig {
    pub fn feature_dim(&self) -> usize {
        self.data.get_feature_dim(self.backbone.as_ref())
    }
}

/// The samples and labels of a task, identified by content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResolvedDataConfig {
    pub classes: Vec<String>,
    pub sources: Vec<Digest>,
    /// `None` for a model that is only trained.
    pub target: Option<Digest>,
    pub is_target_unlabeled: bool,
    /// The classes that the target of a partial task keeps.
    pub target_classes: Vec<String>,
    /// Whether the run trains on 80% of the target and is scored on the rest.
    pub upper_bound: bool,
    /// The number of feature columns; `None` for images.
    pub table_feature_dim: Option<usize>,
    /// The steps of each source and then of the target. Empty if no domain has a step.
    pub preprocess: Vec<Vec<PreprocessingStep>>,
}

impl ResolvedDataConfig {
    fn get_feature_dim(&self, backbone: Option<&BackboneConfig>) -> usize {
        let backbone_dim = backbone.map(|backbone| backbone.architecture.feature_dim());
        backbone_dim.or(self.table_feature_dim).expect("features come from a backbone or a table")
    }
}
