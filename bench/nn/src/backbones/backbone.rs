//! A backbone together with its input normalization.

use anyhow::Result;
use burn::tensor::{Device, FloatDType, Tensor};
use shiftbench_backend::normalize_images;
use shiftbench_config::{BackboneConfig, Precision};
use shiftbench_core::StateDict;

use crate::{
    backbones::resnet::ResNet, batch_norm::BatchNormMode, parameter_builder::ParameterBuilder,
    parameters::Parameters,
};

/// A `frozen_stages` value that freezes the stem and all four stages.
const ALL_STAGES: usize = 5;

pub(crate) struct Backbone {
    resnet: ResNet,
    config: BackboneConfig,
    device: Device,
}

impl Backbone {
    pub fn new(
        builder: &mut ParameterBuilder,
        config: &BackboneConfig,
        frozen_stages: usize,
        device: &Device,
    ) -> Self {
        let resnet = ResNet::new(builder, config.architecture, frozen_stages);
        Self { resnet, config: config.clone(), device: device.clone() }
    }

    /// Returns one normalized row per image. `pixels` are concatenated square RGB images.
    pub fn upload_images(&self, pixels: &[u8]) -> Tensor<2> {
        let dtype = match self.config.precision {
            Precision::Float32 => FloatDType::F32,
            Precision::Bfloat16 => FloatDType::BF16,
        };
        normalize_images(pixels, self.config.image_size, dtype, &self.device).flatten(1, 3)
    }

    pub fn forward(
        &self,
        parameters: &mut Parameters,
        images: Tensor<2>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        let image_size = self.config.image_size;
        let shape = [images.dims()[0], image_size, image_size, 3];
        self.resnet.forward(parameters, images.reshape(shape), mode)
    }
}

/// A backbone that is never trained. Without pretrained weights it is initialized from seed 0, so
/// that its features are the same for all seeds.
pub struct FrozenBackbone {
    backbone: Backbone,
    parameters: Parameters,
}

impl FrozenBackbone {
    /// Returns an error if `weights` lacks a parameter of the architecture.
    pub fn new(
        config: &BackboneConfig,
        weights: Option<&StateDict>,
        device: &Device,
    ) -> Result<Self> {
        let mut builder = ParameterBuilder::default();
        let backbone = Backbone::new(&mut builder, config, ALL_STAGES, device);
        if let Some(weights) = weights {
            builder.validate_state_dict(weights)?;
        }
        Ok(Self { backbone, parameters: Parameters::new(builder, 0, weights, device) })
    }

    /// Returns the concatenated feature vectors of one batch of images.
    pub fn extract_features(&mut self, pixels: &[u8]) -> Result<Vec<f32>> {
        let images = self.backbone.upload_images(pixels);
        let features = self.backbone.forward(&mut self.parameters, images, BatchNormMode::Eval);
        Ok(features.try_into_vec_as()?)
    }

    pub fn to_state_dict(&self) -> StateDict {
        self.parameters.to_state_dict()
    }
}
