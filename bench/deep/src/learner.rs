//! A network with its loss terms and optimizer state.

use std::{collections::BTreeMap, ops::Range, path::Path};

use anyhow::Result;
use burn::tensor::{Device, Tensor};
use shiftbench_backend::OptimizerStepConfig;
use shiftbench_config::{DeepRunConfig, MethodTerm, Optimizer};
use shiftbench_core::{Digest, NetworkInputs, RngStream, StateDict};
use shiftbench_nn::{
    BatchNormMode, CheckpointFile, Network, ParameterBuilder, Parameters, clip_gradients,
    encode_one_hot,
};

use crate::{
    batch::{Batch, LabeledBatch, UnlabeledBatch},
    method::{Classifier, Loss, Setup},
    registry::DeepRegistry,
};

/// The inputs of one training step.
pub struct TrainBatch {
    /// Equally many samples of each source, ordered by source.
    pub sources: NetworkInputs,
    pub labels: Vec<usize>,
    pub target: Option<NetworkInputs>,
}

struct BuiltTerm {
    loss: Box<dyn Loss>,
    /// One name for each value that `loss` returns.
    value_names: Vec<String>,
    requires_target: bool,
}

pub struct Learner {
    config: DeepRunConfig,
    device: Device,
    network: Network,
    terms: Vec<BuiltTerm>,
    parameters: Parameters,
    /// The parameters that affect predictions are declared first, and this is their number.
    model_parameter_count: usize,
}

impl Learner {
    /// Takes each parameter from `weights` if it is there, and initializes the others.
    pub fn new(
        config: &DeepRunConfig,
        registry: &DeepRegistry,
        weights: Option<&StateDict>,
        device: &Device,
    ) -> Result<Self> {
        Self::with_initializer(config, registry, device, |builder| {
            Ok(Parameters::new(builder, config.seed, weights, device))
        })
    }

    /// Returns an error unless `weights` has every parameter.
    pub(crate) fn from_state_dict(
        config: &DeepRunConfig,
        registry: &DeepRegistry,
        weights: &StateDict,
        device: &Device,
    ) -> Result<Self> {
        Self::with_initializer(config, registry, device, |builder| {
            builder.validate_state_dict(weights)?;
            Ok(Parameters::new(builder, config.seed, Some(weights), device))
        })
    }

    fn with_initializer(
        config: &DeepRunConfig,
        registry: &DeepRegistry,
        device: &Device,
        initialize_parameters: impl FnOnce(ParameterBuilder) -> Result<Parameters>,
    ) -> Result<Self> {
        let mut builder = ParameterBuilder::default();
        let domain_count = config.source_count() + usize::from(registry.forwards_target(config)?);
        let network = Network::new(&mut builder, config, domain_count, device);
        let mut model_parameter_count = builder.count_parameters();
        let mut terms = Vec::new();
        for term in &config.terms {
            let mut setup = Setup {
                builder: &mut builder,
                device,
                seed: config.seed,
                feature_dim: network.head.feature_dim,
                class_count: config.data.classes.len(),
                source_count: config.source_count(),
                domain_count: config.visible_domain_count(),
            };
            let loss = registry.build_loss(term, &mut setup)?;
            if loss.classifier().is_some() {
                model_parameter_count = builder.count_parameters();
            }
            let value_names = match loss.parts() {
                [] => vec![term.name.clone()],
                parts => parts.iter().map(|part| format!("{}.{part}", term.name)).collect(),
            };
            terms.push(BuiltTerm {
                loss,
                value_names,
                requires_target: registry.requires_target(term, config)?,
            });
        }
        let mut parameters = initialize_parameters(builder)?;
        network.initialize_domain_statistics(&mut parameters, domain_count);
        Ok(Self {
            config: config.clone(),
            device: device.clone(),
            network,
            terms,
            parameters,
            model_parameter_count,
        })
    }

    /// Returns the names of the values that [`Self::train_step`] returns.
    pub fn list_loss_names(&self) -> Vec<String> {
        self.terms.iter().flat_map(|term| term.value_names.clone()).collect()
    }

    /// Runs the step with index `step`, and returns the value of each term. The values stay on the
    /// device, because reading them would block on a GPU.
    pub fn train_step(&mut self, step: usize, inputs: &TrainBatch) -> Tensor<1> {
        self.parameters.enable_gradients();
        let batch = self.forward_batch(step, inputs);
        let compute_loss = |term: &BuiltTerm| {
            if term.requires_target && batch.target.is_none() {
                Tensor::zeros([term.value_names.len()], &self.device)
            } else {
                term.loss.loss(&batch, &self.parameters)
            }
        };
        let losses = Tensor::cat(self.terms.iter().map(compute_loss).collect(), 0);
        drop(batch);

        let train = &self.config.train;
        let mut gradients = self.parameters.compute_gradients(losses.clone().sum());
        if let Some(max_norm) = train.clip {
            gradients = clip_gradients(gradients, max_norm.0);
        }
        let head_config = OptimizerStepConfig {
            adam: train.optimiser == Optimizer::Adam,
            nesterov: train.optimiser == Optimizer::Nesterov,
            step: step + 1,
            learning_rate: train.compute_learning_rate(step),
            momentum: train.momentum.0,
            weight_decay: train.weight_decay.0,
        };
        let backbone_config = OptimizerStepConfig {
            learning_rate: head_config.learning_rate * train.backbone_rate.0,
            momentum: train.backbone_momentum(),
            ..head_config
        };
        let (backbone_gradients, head_gradients) = gradients
            .into_iter()
            .partition(|gradient| gradient.index < self.network.backbone_parameter_count);
        self.parameters.apply_gradients(backbone_config, backbone_gradients);
        self.parameters.apply_gradients(head_config, head_gradients);
        losses.without_autodiff()
    }

    /// Returns the classifier's inputs in evaluation mode. The target's `domain_index` is the
    /// number of sources.
    pub fn compute_features(&mut self, inputs: &NetworkInputs, domain_index: usize) -> Tensor<2> {
        let rows = self.network.upload_inputs(inputs, &self.device);
        self.network.forward_features(
            &mut self.parameters,
            rows,
            domain_index..domain_index + 1,
            BatchNormMode::Eval,
        )
    }

    pub fn compute_logits(&self, features: Tensor<2>) -> Tensor<2> {
        match find_classifier(&self.terms) {
            Some(classifier) => classifier.logits(features, &self.parameters),
            None => self.network.head.classifier.forward(&self.parameters, features),
        }
    }

    /// Replaces the statistics of every batch norm with their mean over `batches` (AdaBN).
    pub fn recalibrate_batch_norm(&mut self, batches: impl Iterator<Item = NetworkInputs>) {
        let mut total_count = 0;
        for inputs in batches {
            let rows = self.network.upload_inputs(&inputs, &self.device);
            let sample_count = rows.dims()[0];
            // The variance of a single sample is undefined.
            if sample_count < 2 {
                continue;
            }
            total_count += sample_count;
            let mode = BatchNormMode::Recalibrate(sample_count as f64 / total_count as f64);
            self.network.forward_features(&mut self.parameters, rows, 0..1, mode);
        }
    }

    /// Returns whether a term replaces the head's classifier.
    pub(crate) fn has_method_classifier(&self) -> bool {
        find_classifier(&self.terms).is_some()
    }

    pub(crate) fn end_epoch(&mut self, target_features: Tensor<2>, global_step: usize) {
        if let Some(classifier) = find_classifier(&self.terms) {
            classifier.end_epoch(
                target_features,
                self.config.train.compute_progress(global_step),
                &mut self.parameters,
            );
        }
    }

    pub(crate) fn read_learned_values(&self) -> Result<BTreeMap<String, Vec<f32>>> {
        let Some(classifier) = find_classifier(&self.terms) else { return Ok(BTreeMap::new()) };
        let learned_values = classifier.list_learned_values(&self.parameters);
        learned_values
            .into_iter()
            .map(|(name, values)| Ok((name, values.try_into_vec_as()?)))
            .collect()
    }

    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// Returns the parameters that affect predictions, which excludes discriminators.
    pub(crate) fn get_model_weights(&self) -> Vec<Tensor<1>> {
        self.parameters
            .named_values()
            .take(self.model_parameter_count)
            .map(|(_, value)| value)
            .collect()
    }

    pub(crate) fn set_model_weights(&mut self, weights: Vec<Tensor<1>>) {
        self.parameters.set_values(weights);
    }

    pub fn compute_weights_digest(&self) -> Digest {
        let weights = self.get_model_weights().into_iter();
        weights.map(|value| Digest::hash_bytes(value.into_data().as_bytes())).collect()
    }

    /// Activates the batch norm statistics with which the target is predicted.
    pub(crate) fn load_target_norm_statistics(&mut self) {
        self.network.load_domain_statistics(&mut self.parameters, self.config.source_count());
    }

    /// Returns the terms that have a classifier.
    pub(crate) fn list_classifier_terms(&self) -> Vec<MethodTerm> {
        let terms = self.config.terms.iter().zip(&self.terms);
        terms
            .filter(|(_, built)| built.loss.classifier().is_some())
            .map(|(term, _)| term.clone())
            .collect()
    }

    pub(crate) fn save_model_weights(&self, path: &Path, step: usize) -> Result<()> {
        let mut checkpoint = CheckpointFile::default();
        checkpoint.insert_metadata("step", &step)?;
        checkpoint.insert_tensors("values", &self.get_model_weights());
        checkpoint.write(path)
    }

    pub(crate) fn load_state(&mut self, checkpoint: &mut CheckpointFile) {
        self.parameters.load_state(checkpoint, &self.device);
    }

    /// The sources go through the network together. The target has a separate pass, so that it
    /// cannot affect their batch statistics.
    fn forward_batch(&mut self, step: usize, inputs: &TrainBatch) -> Batch {
        let source_count = self.config.source_count();
        let mut labels =
            encode_one_hot(&inputs.labels, self.config.data.classes.len(), &self.device);
        let mut rows = self.network.upload_inputs(&inputs.sources, &self.device);
        for term in &self.terms {
            rows = term.loss.mix(step, rows);
            labels = term.loss.mix(step, labels);
        }
        let outputs = self.forward_domains(step, "sources", rows, 0..source_count);
        let [features, logits, labels] =
            [outputs.features, outputs.logits, labels].map(|rows| rows.chunk(source_count, 0));
        let mut sources = Vec::new();
        for ((features, logits), labels) in features.into_iter().zip(logits).zip(labels) {
            sources.push(LabeledBatch { features, logits, labels });
        }
        let target = inputs.target.as_ref().map(|inputs| {
            let rows = self.network.upload_inputs(inputs, &self.device);
            self.forward_domains(step, "target", rows, source_count..source_count + 1)
        });
        Batch { sources, target, step, progress: self.config.train.compute_progress(step) }
    }

    fn forward_domains(
        &mut self,
        step: usize,
        substream_key: &str,
        rows: Tensor<2>,
        domain_indices: Range<usize>,
    ) -> UnlabeledBatch {
        let features = self.network.forward_features(
            &mut self.parameters,
            rows,
            domain_indices,
            BatchNormMode::Train,
        );
        let mut rng = RngStream::Dropout.create_rng(self.config.seed, step, substream_key);
        let features = self.network.head.dropout.forward(features, &mut rng);
        let logits = self.network.head.classifier.forward(&self.parameters, features.clone());
        UnlabeledBatch { features, logits }
    }
}

fn find_classifier(terms: &[BuiltTerm]) -> Option<&dyn Classifier> {
    terms.iter().find_map(|term| term.loss.classifier())
}
