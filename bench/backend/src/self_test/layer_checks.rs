//! The checks of the other kernels. Each returns its largest relative error.

use burn::tensor::{Device, FloatDType, Tensor};
use rand::RngExt;

use crate::{
    kernels::{
        image_normalization::normalize_images,
        linear::linear,
        max_pool::relu_max_pool,
        optimizer::{OptimizerStepConfig, ParameterState, apply_optimizer_step},
    },
    process::set_thread_count,
    reference_kernels,
    self_test::comparison::{
        InputSampler, create_leaf, find_max_error, read_gradient, read_values,
    },
};

pub(crate) fn check_relu_max_pool(device: &Device) -> f32 {
    let compute_results = |kernel: fn(Tensor<4>) -> Tensor<4>, case: u64, dtype: FloatDType| {
        let mut sampler = InputSampler::new(case, device);
        let [count, height, width] = [3, 14, 14].map(|max| sampler.rng.random_range(1..=max));
        let shape = [count, height, width, [5, 32, 64][case as usize % 3]];
        // Few distinct values, so that windows have ties; all are exact in bfloat16.
        let input = create_leaf(&(sampler.sample_tensor(shape) * 4.0).floor());
        let output = kernel(input.clone().cast(dtype)).cast(FloatDType::F32);
        let value = read_values(output.clone());
        let weights = (sampler.sample_tensor(output.dims()) * 8.0).floor() + 0.5;
        let grads = ((output - 0.5) * weights).sum().backward();
        [value, read_gradient(&input, &grads)]
    };
    find_max_error(48, |case| {
        let dtype = if case < 24 { FloatDType::F32 } else { FloatDType::BF16 };
        [
            compute_results(relu_max_pool, case, dtype).into(),
            compute_results(reference_kernels::relu_max_pool, case, FloatDType::F32).into(),
        ]
    })
}

pub(crate) fn check_image_normalization(device: &Device) -> f32 {
    let mut sampler = InputSampler::new(0, device);
    let pixels: Vec<u8> = (0..2 * 5 * 5 * 3).map(|_| sampler.rng.random()).collect();
    let native = normalize_images(&pixels, 5, FloatDType::F32, device);
    find_max_error(1, |_| {
        [native.clone(), reference_kernels::normalize_images(&pixels, 5, device)]
            .map(|images| vec![images.dims().map(|size| size as f32).into(), read_values(images)])
    })
}

pub(crate) fn check_optimizer(device: &Device) -> f32 {
    find_max_error(16, |case| {
        let mut sampler = InputSampler::new(case, device);
        let initial = [1, 17, 300].map(|length| sampler.sample_tensor([length]));
        let initial_values = initial.clone().map(read_values);
        let mut actual =
            initial.clone().map(|value| ParameterState { value, moments: Vec::new() }).to_vec();
        let mut expected = actual.clone();
        for step in 1..=4 {
            let [adam, momentum, decay, nesterov] = [1, 2, 4, 8].map(|bit| case & bit != 0);
            let momentum = if momentum { 0.9 } else { 0.0 };
            let weight_decay = if decay { 0.1 } else { 0.0 };
            let config = OptimizerStepConfig {
                adam,
                nesterov,
                step,
                learning_rate: 0.05,
                momentum,
                weight_decay,
            };
            let grads = initial.each_ref().map(|value| sampler.sample_tensor(value.dims()));
            actual = apply_optimizer_step(config, actual.into_iter().zip(grads.clone()).collect());
            expected = expected
                .into_iter()
                .zip(grads)
                .map(|(state, grad)| reference_kernels::apply_optimizer_step(config, state, grad))
                .collect();
        }
        let values = |states: Vec<ParameterState>| {
            states.into_iter().map(|state| read_values(state.value)).collect::<Vec<_>>()
        };
        // The step must not modify `initial`, which has another owner.
        [
            [values(actual), initial.map(read_values).into()].concat(),
            [values(expected), initial_values.into()].concat(),
        ]
    })
}

pub(crate) fn check_linear(device: &Device) -> f32 {
    set_thread_count(1);
    let compute_results = |kernel: fn(Tensor<2>, Tensor<2>, Tensor<1>) -> Tensor<2>, case: u64| {
        let mut sampler = InputSampler::new(case, device);
        let [row_count, in_channels, out_channels] =
            [(); 3].map(|()| sampler.rng.random_range(1..40usize));
        let [input, weight] = [row_count, out_channels]
            .map(|row_count| create_leaf(&sampler.sample_tensor([row_count, in_channels])));
        let bias = create_leaf(&sampler.sample_tensor([out_channels]));
        let output = kernel(input.clone() * 2.0, weight.clone(), bias.clone());
        let value = read_values(output.clone());
        let grads =
            ((output - 0.5) * sampler.sample_tensor([row_count, out_channels])).sum().backward();
        let [input, weight] = [input, weight].map(|tensor| read_gradient(&tensor, &grads));
        [value, input, weight, read_gradient(&bias, &grads)]
    };
    find_max_error(12, |case| {
        [
            compute_results(linear, case).into(),
            compute_results(reference_kernels::linear, case).into(),
        ]
    })
}
