//! A trained network separated from its run: named tensors, and predictions from them.

use std::path::Path;

use anyhow::{Result, ensure};
use burn::tensor::Device;
use faer::Mat;
use shiftbench_config::{
    BatchNormPolicy, DeepRunConfig, ExportedModelConfig, HeadKind, Protocol, ResolvedDataConfig,
    ResolvedModelConfig, TrainConfig,
};
use shiftbench_core::{Digest, NetworkInputs, StateDict};
use shiftbench_nn::{CheckpointFile, download_as_columns};

use crate::{learner::Learner, registry::DeepRegistry};

/// The internal and the exported name prefix of each head layer. An exported head with a hidden
/// layer is PyTorch's `fc = Sequential(Linear, BatchNorm1d, ReLU, Linear)`.
const HEAD_PREFIXES: [(&str, &str); 3] =
    [("fc.", "fc.3."), ("head.0.", "fc.0."), ("head.1.", "fc.1.")];

/// Returns the network of a run, with the weights saved at `weights_path`. It is an error if those
/// are not the weights after `step` steps.
pub fn export_network(
    config: &DeepRunConfig,
    weights_path: &Path,
    step: usize,
    registry: &DeepRegistry,
    device: &Device,
) -> Result<(ExportedModelConfig, StateDict)> {
    let mut checkpoint = CheckpointFile::read(weights_path)?;
    let saved_step: usize = checkpoint.get_metadata("step")?;
    ensure!(
        saved_step == step,
        "{} has the weights of step {saved_step}, expected step {step}",
        weights_path.display()
    );
    let mut learner = Learner::new(config, registry, None, device)?;
    learner.load_state(&mut checkpoint);
    learner.load_target_norm_statistics();

    let exported = ExportedModelConfig {
        model: ResolvedModelConfig {
            batch_norm: BatchNormPolicy::Frozen,
            adabn: false,
            ..config.model.clone()
        },
        terms: learner.list_classifier_terms(),
        source_count: config.source_count(),
        batch_size: config.evaluation_batch_size(),
    };
    // Rebuilding the network drops the parameters that only training needs.
    let inference_config =
        create_inference_config(&exported, config.data.classes.len(), config.head_input_dim());
    let weights = learner.parameters().to_state_dict();
    let tensors = Learner::new(&inference_config, registry, Some(&weights), device)?
        .parameters()
        .to_state_dict();
    let tensors = rename_head_tensors(tensors, &exported, HEAD_PREFIXES);
    Ok((exported, tensors))
}

/// An exported network, loaded onto a device.
pub struct NetworkPredictor(Learner);

impl NetworkPredictor {
    pub fn new(
        exported: &ExportedModelConfig,
        tensors: StateDict,
        class_count: usize,
        head_input_dim: usize,
        registry: &DeepRegistry,
        device: &Device,
    ) -> Result<Self> {
        let to_internal = HEAD_PREFIXES.map(|(internal, public)| (public, internal));
        let tensors = rename_head_tensors(tensors, exported, to_internal);
        let config = create_inference_config(exported, class_count, head_input_dim);
        Learner::from_state_dict(&config, registry, &tensors, device).map(Self)
    }

    /// Returns the classifier's input features and the logits, with one column per sample.
    pub fn compute_outputs(&mut self, inputs: &NetworkInputs) -> Result<(Mat<f64>, Mat<f64>)> {
        let features = self.0.compute_features(inputs, 0);
        let logits = self.0.compute_logits(features.clone());
        Ok((download_as_columns(features)?, download_as_columns(logits)?))
    }
}

fn create_inference_config(
    exported: &ExportedModelConfig,
    class_count: usize,
    head_input_dim: usize,
) -> DeepRunConfig {
    DeepRunConfig {
        protocol: Protocol::Adaptation,
        model: exported.model.clone(),
        train: TrainConfig::default(),
        terms: exported.terms.clone(),
        data: ResolvedDataConfig {
            classes: vec![String::new(); class_count],
            sources: vec![Digest::default(); exported.source_count],
            table_feature_dim: Some(head_input_dim),
            ..ResolvedDataConfig::default()
        },
        seed: 0,
    }
}

/// Replaces the first prefix of each pair in `replacements` with the second.
fn rename_head_tensors(
    tensors: StateDict,
    exported: &ExportedModelConfig,
    replacements: [(&str, &str); 3],
) -> StateDict {
    if exported.model.head == HeadKind::Linear {
        return tensors;
    }
    let rename_tensor = |name: String| {
        let renamed = replacements
            .iter()
            .find_map(|(from, to)| Some(format!("{to}{}", name.strip_prefix(from)?)));
        renamed.unwrap_or(name)
    };
    tensors.into_iter().map(|(name, tensor)| (rename_tensor(name), tensor)).collect()
}
