//! The checks of the fused convolution. Each returns its largest relative error.

use burn::tensor::{Device, FloatDType, Tensor};
use rand::RngExt;

use crate::{
    kernels::conv_batch_norm::{
        ConvBatchNormArguments, ConvBatchNormOutput, NormStatistics, conv_batch_norm,
    },
    process::set_thread_count,
    reference_kernels,
    self_test::comparison::{
        InputSampler, create_leaf, find_max_error, read_gradient, read_values,
    },
};

type ConvKernel = fn(Tensor<4>, ConvBatchNormArguments, Option<Tensor<4>>) -> ConvBatchNormOutput;

/// Returns the output, the running statistics and all gradients of the layer that `case` seeds.
pub(crate) fn compute_layer_results(
    kernel: ConvKernel,
    case: u64,
    dtype: FloatDType,
    device: &Device,
) -> Vec<Vec<f32>> {
    let mut sampler = InputSampler::new(case, device);
    let [use_batch_statistics, relu, has_residual, input_needs_gradient] =
        [1, 2, 4, 8].map(|bit| case & bit != 0);
    let [batch_size, height, width, in_channels, out_channels] =
        [(); 5].map(|()| sampler.rng.random_range(3..12usize));
    let kernel_size = [1, 3, 7][case as usize % 3];
    let stride = sampler.rng.random_range(1..=2);
    let mut layer = sampler.sample_layer(
        [in_channels, out_channels],
        kernel_size,
        stride,
        use_batch_statistics,
        relu,
    );
    (layer.weight, layer.scale, layer.shift) =
        (create_leaf(&layer.weight), create_leaf(&layer.scale), create_leaf(&layer.shift));
    let mut input = sampler.sample_tensor([batch_size, height, width, in_channels]);
    if input_needs_gradient {
        input = create_leaf(&input);
    }
    let shape = [batch_size, height.div_ceil(stride), width.div_ceil(stride), out_channels];
    let residual = has_residual.then(|| create_leaf(&sampler.sample_tensor(shape)));

    let result = kernel(
        input.clone().cast(dtype),
        layer.clone(),
        residual.clone().map(|tensor| tensor.cast(dtype)),
    );
    let mut results = vec![read_values(result.output.clone())];
    results.extend(
        result
            .running
            .into_iter()
            .flat_map(|running| [read_values(running.mean), read_values(running.variance)]),
    );
    // burn subtracts in place, which corrupts the saved output unless the kernel holds a reference.
    let grads = ((result.output - 0.5).cast(FloatDType::F32) * sampler.sample_tensor(shape))
        .sum()
        .backward();
    let leaves = [Some(layer.weight), input_needs_gradient.then_some(input), residual];
    results.extend(leaves.into_iter().flatten().map(|tensor| read_gradient(&tensor, &grads)));
    results.extend([layer.scale, layer.shift].map(|tensor| read_gradient(&tensor, &grads)));
    results
}

pub(crate) fn check_float32_convolution(device: &Device) -> f32 {
    find_max_error(48, |case| {
        [conv_batch_norm, reference_kernels::conv_batch_norm]
            .map(|kernel| compute_layer_results(kernel, case, FloatDType::F32, device))
    })
}

pub(crate) fn check_bfloat16_convolution(device: &Device) -> f32 {
    find_max_error(16, |case| {
        [
            compute_layer_results(conv_batch_norm, case, FloatDType::BF16, device),
            compute_layer_results(
                reference_kernels::conv_batch_norm,
                case,
                FloatDType::F32,
                device,
            ),
        ]
    })
}

/// With small integers, every product and sum is exact in both precisions. The shapes cover odd
/// batch sizes, several tiles and threads, and the channel counts of both weight gradient kernels.
pub(crate) fn check_exact_gradients(device: &Device) -> f32 {
    let compute_gradients = |kernel: ConvKernel, case: u64, dtype: FloatDType| {
        let mut sampler = InputSampler::new(case, device);
        // oneDNN computes a strided convolution of width 1 incorrectly. No model has one.
        let [batch_size, height, width] =
            [1..8, 1..24, 2..24].map(|range| sampler.rng.random_range(range));
        let [in_channels, out_channels] = [[32, 8], [64, 24], [3, 8]][case as usize / 3 % 3];
        let kernel_size = [1, 3, 7][case as usize % 3];
        let stride = sampler.rng.random_range(1..=2);
        let mut layer =
            sampler.sample_layer([in_channels, out_channels], kernel_size, stride, false, false);
        (layer.weight, layer.shift) = (create_leaf(&layer.weight), create_leaf(&layer.shift));
        // A gain of exactly 1.
        layer.scale = layer.scale.ones_like() * 1024.0;
        layer.running.variance = layer.scale.clone().square();
        let input =
            sampler.sample_tensor([batch_size, height, width, in_channels]).round().cast(dtype);
        let output = kernel(input, layer.clone(), None).output.cast(FloatDType::F32);
        let upstream = sampler.sample_tensor(output.dims()).round();
        let grads = (output * upstream).sum().backward();
        [read_gradient(&layer.weight, &grads), read_gradient(&layer.shift, &grads)]
    };
    find_max_error(45, |case| {
        set_thread_count(1 + case as usize % 2);
        [
            compute_gradients(conv_batch_norm, case, FloatDType::BF16).into(),
            compute_gradients(reference_kernels::conv_batch_norm, case, FloatDType::F32).into(),
        ]
    })
}

/// Covers odd sizes, several blocks of tiles and two threads. The ReLU is tested only with
/// `use_integers`, because rounding would flip the sign of a few activations.
pub(crate) fn check_winograd_convolution(device: &Device, use_integers: bool) -> f32 {
    let results = |kernel: ConvKernel, case: u64, dtype: FloatDType| {
        let mut sampler = InputSampler::new(case, device);
        let [in_channels, out_channels] =
            [[64, 64], [128, 64], [64, 192], [192, 128]][case as usize % 4];
        let [batch_size, height, width] =
            [1..7, 1..15, 1..15].map(|range| sampler.rng.random_range(range));
        let mut layer = sampler.sample_layer(
            [in_channels, out_channels],
            3,
            1,
            false,
            use_integers && !case.is_multiple_of(3),
        );
        let mut sample_values = |shape: [usize; 4]| {
            if use_integers {
                sampler.sample_tensor(shape).round()
            } else {
                sampler.sample_tensor(shape)
            }
        };
        let [weight, input, residual, upstream] = [
            [out_channels, 3, 3, in_channels],
            [batch_size, height, width, in_channels],
            [batch_size, height, width, out_channels],
            [batch_size, height, width, out_channels],
        ]
        .map(|shape| create_leaf(&sample_values(shape)));
        (layer.weight, layer.shift) = (weight.clone(), create_leaf(&layer.shift.round()));
        // A gain of exactly 1.
        layer.scale = layer.scale.ones_like() * 1024.0;
        layer.running = NormStatistics {
            mean: layer.scale.zeros_like(),
            variance: layer.scale.clone().square(),
        };
        let residual = (case % 5 > 1).then(|| residual.cast(dtype));
        let output =
            kernel(input.clone().cast(dtype), layer.clone(), residual).output.cast(FloatDType::F32);
        let grads = (output.clone() * upstream).sum().backward();
        let [weight, input] = [weight, input].map(|tensor| read_gradient(&tensor, &grads));
        vec![read_values(output), weight, input, read_gradient(&layer.shift, &grads)]
    };
    find_max_error(24, |case| {
        set_thread_count(1 + case as usize / 4 % 2);
        [
            results(conv_batch_norm, case, FloatDType::BF16),
            results(reference_kernels::conv_batch_norm, case, FloatDType::F32),
        ]
    })
}

/// A residual block passes one gradient to two branches, which detects in-place writes.
pub(crate) fn check_residual_block(device: &Device) -> f32 {
    let compute_block_gradients = |kernel: ConvKernel, case: u64| {
        let mut sampler = InputSampler::new(case, device);
        let input = create_leaf(&sampler.sample_tensor([4, 6, 5, 8]));
        let mut layer = |relu| {
            let layer = sampler.sample_layer([8, 8], 3, 1, case & 1 == 1, relu);
            ConvBatchNormArguments { weight: create_leaf(&layer.weight), ..layer }
        };
        let layers = [layer(true), layer(true), layer(case & 2 == 2), layer(true)];
        let trunk = kernel(input.clone(), layers[0].clone(), None).output;
        let inner = kernel(trunk.clone(), layers[1].clone(), None).output;
        let shortcut = kernel(trunk.clone(), layers[2].clone(), Some(trunk)).output;
        let output = kernel(inner, layers[3].clone(), Some(shortcut)).output;
        let grads = (output * sampler.sample_tensor([4, 6, 5, 8])).sum().backward();
        layers
            .map(|layer| layer.weight)
            .into_iter()
            .chain([input])
            .map(|tensor| read_gradient(&tensor, &grads))
            .collect::<Vec<_>>()
    };
    find_max_error(4, |case| {
        [
            compute_block_gradients(conv_batch_norm, case),
            compute_block_gradients(reference_kernels::conv_batch_norm, case),
        ]
    })
}
