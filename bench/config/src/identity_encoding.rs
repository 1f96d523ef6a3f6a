//! Conversion of resolved configs to the frozen [`RunIdentity`].
//!
//! Each function destructures its config completely, so that a new field does not compile until
//! it is either encoded or explicitly ignored.

use shiftbench_core::{
    AugmentationIdentity, BackboneIdentity, DatasetIdentity, MethodIdentity, ModelIdentity,
    RunIdentity, TrainIdentity,
};

use crate::{
    method_schema::MethodTerm,
    model_config::{BackboneConfig, ResolvedModelConfig},
    run_config::{DeepRunConfig, ResolvedDataConfig, ResolvedRunConfig, ShallowRunConfig},
    train_config::{AugmentationConfig, SwadMode, TrainConfig},
};

impl ResolvedRunConfig {
    pub fn to_identity(&self) -> RunIdentity {
        match self {
            Self::Deep(config) | Self::External(config) => {
                let DeepRunConfig { protocol, model, train, terms, data, seed } = config.as_ref();
                RunIdentity::Trained {
                    protocol: protocol.to_string(),
                    model: encode_model(model),
                    train: Box::new(encode_train(train)),
                    terms: terms.iter().map(encode_method).collect(),
                    data: encode_dataset(data),
                    seed: *seed,
                }
            }
            Self::Shallow(config) => {
                let ShallowRunConfig { method, backbone, data } = config.as_ref();
                RunIdentity::Shallow {
                    method: encode_method(method),
                    model: backbone.as_ref().map(encode_backbone),
                    data: encode_dataset(data),
                }
            }
        }
    }
}

fn encode_method(method: &MethodTerm) -> MethodIdentity {
    let MethodTerm { name, hyperparameters } = method.clone();
    MethodIdentity { name, hyperparameters }
}

fn encode_backbone(backbone: &BackboneConfig) -> BackboneIdentity {
    let BackboneConfig { architecture, weights, image_size, centre_crop, precision } = *backbone;
    BackboneIdentity {
        architecture: architecture.to_string(),
        weights,
        image_size,
        centre_crop,
        precision: precision.to_string(),
    }
}

fn encode_model(model: &ResolvedModelConfig) -> ModelIdentity {
    let ResolvedModelConfig {
        ref backbone,
        frozen_features,
        batch_norm,
        adabn,
        frozen_stages,
        head,
        head_width,
        head_norm,
        dropout,
    } = *model;
    ModelIdentity {
        backbone: backbone.as_ref().map(encode_backbone),
        frozen_features,
        batch_norm: batch_norm.to_string(),
        adabn,
        frozen_stages,
        head: head.to_string(),
        head_width,
        head_norm,
        dropout,
    }
}

fn encode_train(train: &TrainConfig) -> TrainIdentity {
    let TrainConfig {
        steps: _,
        batch_size,
        optimiser,
        learning_rate,
        backbone_rate,
        schedule,
        slowdown,
        momentum,
        backbone_momentum,
        weight_decay,
        source_only,
        clip,
        swad,
        score_every: _,
        holdout: _,
        augment: AugmentationConfig { crop, flip, jitter, greyscale },
    } = *train;
    TrainIdentity {
        steps: train.steps(),
        batch_size: batch_size.0,
        optimiser: optimiser.to_string(),
        learning_rate: learning_rate.0,
        backbone_rate: backbone_rate.0,
        schedule: schedule.to_string(),
        slowdown: slowdown.0,
        momentum: momentum.0,
        backbone_momentum: backbone_momentum.map(|momentum| momentum.0),
        weight_decay: weight_decay.0,
        source_only: source_only.0,
        clip: clip.map(|max_norm| max_norm.0),
        swad: match swad {
            SwadMode::Off => None,
            SwadMode::Valley => Some("valley"),
            SwadMode::SecondHalf => Some("second-half"),
        },
        score_every: train.score_every(),
        holdout: train.holdout(),
        augment: AugmentationIdentity {
            crop: crop.0,
            flip,
            jitter: jitter.0,
            greyscale: greyscale.0,
        },
    }
}

fn encode_dataset(data: &ResolvedDataConfig) -> DatasetIdentity {
    let ResolvedDataConfig {
        classes,
        sources,
        target,
        is_target_unlabeled,
        target_classes,
        upper_bound,
        table_feature_dim: width,
        preprocess,
    } = data.clone();
    let preprocess =
        preprocess.iter().map(|steps| steps.iter().map(ToString::to_string).collect()).collect();
    DatasetIdentity {
        classes,
        sources,
        target,
        unlabelled: is_target_unlabeled,
        target_classes,
        upper_bound,
        width,
        preprocess,
    }
}
