//! The definition of each native kernel, in burn's operations and in float32.

use burn::tensor::{
    Device, Tensor, TensorData, activation, module,
    ops::{ConvOptions, MaxPoolOptions},
};
use shiftbench_core::{IMAGENET_MEAN, IMAGENET_STD};

use crate::kernels::{
    conv_batch_norm::{
        BATCH_NORM_EPSILON, BATCH_NORM_MOMENTUM, ConvBatchNormArguments, ConvBatchNormOutput,
        NormStatistics,
    },
    optimizer::{ADAM_BETA2, ADAM_EPSILON, OptimizerStepConfig, ParameterState},
};

const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

fn broadcast_over_channels(values: Tensor<1>) -> Tensor<4> {
    values.unsqueeze()
}

/// See [`crate::conv_batch_norm`].
pub fn conv_batch_norm(
    input: Tensor<4>,
    layer: ConvBatchNormArguments,
    residual: Option<Tensor<4>>,
) -> ConvBatchNormOutput {
    let options = ConvOptions::new([layer.stride; 2], [layer.weight.dims()[1] / 2; 2], [1; 2], 1);
    let convolved = module::conv2d(
        input.permute(TO_CHANNELS_FIRST),
        layer.weight.permute(TO_CHANNELS_FIRST),
        None,
        options,
    )
    .permute(TO_CHANNELS_LAST);

    let shape = convolved.shape();
    let samples = convolved.flatten(0, 2);
    let (output, running) =
        batch_norm(samples, [layer.scale, layer.shift], layer.running, layer.use_batch_statistics);
    let mut output: Tensor<4> = output.reshape(shape);
    if let Some(residual) = residual {
        output = output + residual;
    }
    ConvBatchNormOutput {
        output: if layer.relu { activation::relu(output) } else { output },
        running,
    }
}

/// Applies batch norm to one sample per row. With `use_batch_statistics`, also returns the updated
/// running statistics. Heads call it directly, because their activations are small.
pub fn batch_norm(
    samples: Tensor<2>,
    [scale, shift]: [Tensor<1>; 2],
    running: NormStatistics,
    use_batch_statistics: bool,
) -> (Tensor<2>, Option<NormStatistics>) {
    let normalize = |centered: Tensor<2>, variance: Tensor<2>| {
        centered * (scale.unsqueeze() / (variance + BATCH_NORM_EPSILON).sqrt()) + shift.unsqueeze()
    };
    if !use_batch_statistics {
        return (normalize(samples - running.mean.unsqueeze(), running.variance.unsqueeze()), None);
    }
    let sample_count = samples.dims()[0] as f64;
    let mean = samples.clone().mean_dim(0);
    let centered = samples - mean.clone();
    let variance = centered.clone().square().mean_dim(0);
    let update_average = |old: Tensor<1>, new: Tensor<2>| {
        old * (1.0 - BATCH_NORM_MOMENTUM)
            + new.without_autodiff().squeeze_dim(0) * BATCH_NORM_MOMENTUM
    };
    let running = NormStatistics {
        mean: update_average(running.mean, mean),
        variance: update_average(
            running.variance,
            variance.clone() * (sample_count / (sample_count - 1.0)),
        ),
    };
    (normalize(centered, variance), Some(running))
}

/// See [`crate::linear`].
pub fn linear(input: Tensor<2>, weight: Tensor<2>, bias: Tensor<1>) -> Tensor<2> {
    input.matmul(weight.transpose()) + bias.unsqueeze()
}

/// See [`crate::relu_max_pool`].
pub fn relu_max_pool(input: Tensor<4>) -> Tensor<4> {
    let options = MaxPoolOptions::new([3; 2]).with_stride([2; 2]).with_padding([1; 2]);
    module::max_pool2d(activation::relu(input).permute(TO_CHANNELS_FIRST), options)
        .permute(TO_CHANNELS_LAST)
}

/// See [`crate::normalize_images`].
pub fn normalize_images(pixels: &[u8], image_size: usize, device: &Device) -> Tensor<4> {
    let values: Vec<f32> = pixels.iter().map(|&pixel| f32::from(pixel) / 255.0).collect();
    let images = Tensor::from_data(
        TensorData::new(
            values,
            [pixels.len() / (image_size * image_size * 3), image_size, image_size, 3],
        ),
        device,
    );
    let create_constant =
        |values: [f32; 3]| broadcast_over_channels(Tensor::from_floats(values, device));
    (images - create_constant(IMAGENET_MEAN)) / create_constant(IMAGENET_STD)
}

/// See [`crate::apply_optimizer_step`].
pub fn apply_optimizer_step(
    config: OptimizerStepConfig,
    parameter: ParameterState,
    grad: Tensor<1>,
) -> ParameterState {
    let state = parameter.into_tensors(config);
    let grad = grad + state[0].clone() * config.weight_decay;
    let (direction, moments) = if config.adam {
        let first_moment =
            state[1].clone() * config.momentum + grad.clone() * (1.0 - config.momentum);
        let second_moment = state[2].clone() * ADAM_BETA2 + grad.square() * (1.0 - ADAM_BETA2);
        let correct_bias =
            |moment: &Tensor<1>, beta: f64| moment.clone() / (1.0 - beta.powf(config.step as f64));
        let direction = correct_bias(&first_moment, config.momentum)
            / (correct_bias(&second_moment, ADAM_BETA2).sqrt() + ADAM_EPSILON);
        (direction, vec![first_moment, second_moment])
    } else {
        let velocity = state[1].clone() * config.momentum + grad.clone();
        let direction = if config.nesterov {
            grad + velocity.clone() * config.momentum
        } else {
            velocity.clone()
        };
        (direction, vec![velocity])
    };
    ParameterState { value: state[0].clone() - direction * config.learning_rate, moments }
}
