//! ResNets (He et al., CVPR 2016), with torchvision's parameter names and its stride on the
//! 3 × 3 convolution.

use burn::tensor::{FloatDType, Tensor};
use shiftbench_backend::{ConvBatchNormArguments, conv_batch_norm, relu_max_pool};
use shiftbench_config::Architecture;

use crate::{
    batch_norm::{BatchNorm, BatchNormMode},
    parameter_builder::{Init, Parameter, ParameterBuilder},
    parameters::Parameters,
};

pub struct ResNet {
    stem: ConvBatchNorm,
    blocks: Vec<ResidualBlock>,
}

struct ResidualBlock {
    layers: Vec<ConvBatchNorm>,
    downsample: Option<ConvBatchNorm>,
}

struct ConvBatchNorm {
    weight: Parameter<4>,
    stride: usize,
    norm: BatchNorm,
}

#[derive(Clone, Copy)]
struct ConvShape {
    out_channels: usize,
    kernel_size: usize,
    stride: usize,
}

impl ConvShape {
    fn new(out_channels: usize, kernel_size: usize, stride: usize) -> Self {
        Self { out_channels, kernel_size, stride }
    }
}

impl ResNet {
    /// The stem is stage 0. Stages below `frozen_stages` are not trainable.
    pub fn new(
        builder: &mut ParameterBuilder,
        architecture: Architecture,
        frozen_stages: usize,
    ) -> Self {
        let (stem_channels, stage_depths, uses_bottleneck) = match architecture {
            Architecture::Resnet18 => (64, [2, 2, 2, 2], false),
            Architecture::Resnet50 => (64, [3, 4, 6, 3], true),
            Architecture::Tiny => (16, [1, 1, 1, 0], false),
        };
        let stem = ConvBatchNorm::new(
            builder,
            "conv1",
            "bn1",
            3,
            ConvShape::new(stem_channels, 7, 2),
            frozen_stages == 0,
        );
        let mut blocks = Vec::new();
        let mut in_channels = stem_channels;
        for (stage, depth) in (1..).zip(stage_depths) {
            let planes = stem_channels << (stage - 1);
            for index in 0..depth {
                let stride = if stage > 1 && index == 0 { 2 } else { 1 };
                let shapes: &[ConvShape] = if uses_bottleneck {
                    &[
                        ConvShape::new(planes, 1, 1),
                        ConvShape::new(planes, 3, stride),
                        ConvShape::new(4 * planes, 1, 1),
                    ]
                } else {
                    &[ConvShape::new(planes, 3, stride), ConvShape::new(planes, 3, 1)]
                };
                let name = format!("layer{stage}.{index}");
                blocks.push(ResidualBlock::new(
                    builder,
                    &name,
                    in_channels,
                    shapes,
                    stage >= frozen_stages,
                ));
                in_channels = shapes[shapes.len() - 1].out_channels;
            }
        }
        Self { stem, blocks }
    }

    /// Returns one float32 feature vector per image.
    pub fn forward(
        &self,
        parameters: &mut Parameters,
        images: Tensor<4>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        let mut activations =
            relu_max_pool(self.stem.forward(parameters, images, None, false, mode));
        for block in &self.blocks {
            activations = block.forward(parameters, activations, mode);
        }
        activations.cast(FloatDType::F32).flatten::<3>(1, 2).mean_dim(1).squeeze_dim(1)
    }

    pub fn has_trainable_stage(&self) -> bool {
        self.blocks.last().is_some_and(|block| block.layers[0].norm.is_trainable)
    }
}

impl ResidualBlock {
    fn new(
        builder: &mut ParameterBuilder,
        name: &str,
        in_channels: usize,
        shapes: &[ConvShape],
        is_trainable: bool,
    ) -> Self {
        let mut layers = Vec::new();
        let mut channels = in_channels;
        let mut total_stride = 1;
        for (number, &shape) in (1..).zip(shapes) {
            let conv_name = format!("{name}.conv{number}");
            let norm_name = format!("{name}.bn{number}");
            layers.push(ConvBatchNorm::new(
                builder,
                &conv_name,
                &norm_name,
                channels,
                shape,
                is_trainable,
            ));
            channels = shape.out_channels;
            total_stride *= shape.stride;
        }
        let downsample = (total_stride != 1 || channels != in_channels).then(|| {
            let conv_name = format!("{name}.downsample.0");
            let norm_name = format!("{name}.downsample.1");
            let shape = ConvShape::new(channels, 1, total_stride);
            ConvBatchNorm::new(builder, &conv_name, &norm_name, in_channels, shape, is_trainable)
        });
        Self { layers, downsample }
    }

    fn forward(
        &self,
        parameters: &mut Parameters,
        input: Tensor<4>,
        mode: BatchNormMode,
    ) -> Tensor<4> {
        let (last_layer, inner_layers) = self.layers.split_last().expect("a block has layers");
        let mut hidden = input.clone();
        for layer in inner_layers {
            hidden = layer.forward(parameters, hidden, None, true, mode);
        }
        let residual = match &self.downsample {
            Some(downsample) => downsample.forward(parameters, input, None, false, mode),
            None => input,
        };
        last_layer.forward(parameters, hidden, Some(residual), true, mode)
    }
}

impl ConvBatchNorm {
    fn new(
        builder: &mut ParameterBuilder,
        conv_name: &str,
        norm_name: &str,
        in_channels: usize,
        shape: ConvShape,
        is_trainable: bool,
    ) -> Self {
        let ConvShape { out_channels, kernel_size, stride } = shape;
        let fan_out = out_channels * kernel_size * kernel_size;
        let kaiming = Init::Normal { deviation: (2.0 / fan_out as f32).sqrt() };
        let weight_shape = [out_channels, kernel_size, kernel_size, in_channels];
        let weight = builder.declare_parameter(
            format!("{conv_name}.weight"),
            weight_shape,
            kaiming,
            is_trainable,
        );
        Self {
            weight,
            stride,
            norm: BatchNorm::new(builder, norm_name, out_channels, is_trainable),
        }
    }

    fn forward(
        &self,
        parameters: &mut Parameters,
        input: Tensor<4>,
        residual: Option<Tensor<4>>,
        relu: bool,
        mode: BatchNormMode,
    ) -> Tensor<4> {
        let weight = parameters.get(self.weight);
        let stride = self.stride;
        self.norm.apply_kernel(parameters, mode, |[scale, shift], running, use_batch_statistics| {
            let layer = ConvBatchNormArguments {
                weight,
                stride,
                scale,
                shift,
                running,
                use_batch_statistics,
                relu,
            };
            let result = conv_batch_norm(input, layer, residual);
            (result.output, result.running)
        })
    }
}
