//! A backbone and a head, from inputs to features.

use std::ops::Range;

use burn::tensor::{Device, Tensor, TensorData};
use shiftbench_config::{BatchNormPolicy, DeepRunConfig};
use shiftbench_core::NetworkInputs;

use crate::{
    backbones::backbone::Backbone, batch_norm::BatchNormMode, domain_statistics::DomainStatistics,
    head::Head, parameter_builder::ParameterBuilder, parameters::Parameters,
};

pub struct Network {
    backbone: Option<Backbone>,
    pub head: Head,
    domain_statistics: Option<DomainStatistics>,
    batch_norm_policy: BatchNormPolicy,
    head_input_dim: usize,
    /// The backbone's parameters are declared first, and this is their number.
    pub backbone_parameter_count: usize,
}

impl Network {
    /// `domain_count` is the number of domains that training passes through the network.
    pub fn new(
        builder: &mut ParameterBuilder,
        config: &DeepRunConfig,
        domain_count: usize,
        device: &Device,
    ) -> Self {
        let model = &config.model;
        let backbone = model
            .trainable_backbone()
            .map(|backbone| Backbone::new(builder, backbone, model.frozen_stages, device));
        let backbone_parameter_count = builder.count_parameters();
        let head = Head::new(builder, config);
        let domain_statistics = (model.batch_norm == BatchNormPolicy::PerDomain)
            .then(|| DomainStatistics::new(builder, domain_count));
        Self {
            backbone,
            head,
            domain_statistics,
            batch_norm_policy: model.batch_norm,
            head_input_dim: config.head_input_dim(),
            backbone_parameter_count,
        }
    }

    /// With per-domain batch norm, copies the initial statistics to each domain.
    pub fn initialize_domain_statistics(&self, parameters: &mut Parameters, domain_count: usize) {
        if let Some(statistics) = &self.domain_statistics {
            for domain_index in 0..domain_count {
                statistics.store_domain(parameters, domain_index);
            }
        }
    }

    /// With per-domain batch norm, activates the statistics of `domain_index`.
    pub fn load_domain_statistics(&self, parameters: &mut Parameters, domain_index: usize) {
        if let Some(statistics) = &self.domain_statistics {
            statistics.load_domain(parameters, domain_index);
        }
    }

    /// Returns one row per sample.
    pub fn upload_inputs(&self, inputs: &NetworkInputs, device: &Device) -> Tensor<2> {
        match inputs {
            NetworkInputs::Pixels(pixels) => self
                .backbone
                .as_ref()
                .expect("a run on pixels has a backbone")
                .upload_images(pixels),
            NetworkInputs::Features(values) => {
                let shape = [values.len() / self.head_input_dim, self.head_input_dim];
                Tensor::from_data(TensorData::new(values.clone(), shape), device)
            }
        }
    }

    /// Returns the features before dropout. `rows` holds equally many samples of each domain in
    /// `domain_indices`.
    pub fn forward_features(
        &self,
        parameters: &mut Parameters,
        rows: Tensor<2>,
        domain_indices: Range<usize>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        let Some(statistics) = &self.domain_statistics else {
            return self.forward_rows(parameters, rows, mode);
        };
        let mut features = Vec::new();
        for (domain_rows, domain_index) in
            rows.chunk(domain_indices.len(), 0).into_iter().zip(domain_indices)
        {
            statistics.load_domain(parameters, domain_index);
            features.push(self.forward_rows(parameters, domain_rows, mode));
            if mode == BatchNormMode::Train {
                statistics.store_domain(parameters, domain_index);
            }
        }
        Tensor::cat(features, 0)
    }

    fn forward_rows(
        &self,
        parameters: &mut Parameters,
        mut rows: Tensor<2>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        if let Some(backbone) = &self.backbone {
            let is_frozen =
                self.batch_norm_policy == BatchNormPolicy::Frozen && mode == BatchNormMode::Train;
            rows = backbone.forward(
                parameters,
                rows,
                if is_frozen { BatchNormMode::Eval } else { mode },
            );
        }
        self.head.forward_features(parameters, rows, mode)
    }
}
