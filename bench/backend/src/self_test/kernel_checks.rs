//! The list of kernel checks.

use burn::tensor::Device;

use crate::self_test::{
    convolution_checks::{
        check_bfloat16_convolution, check_exact_gradients, check_float32_convolution,
        check_residual_block, check_winograd_convolution,
    },
    layer_checks::{check_image_normalization, check_linear, check_optimizer, check_relu_max_pool},
};

pub struct KernelCheck {
    pub name: &'static str,
    /// The largest acceptable relative error.
    pub tolerance: f32,
    pub measure_error: fn(&Device) -> f32,
}

const fn define_check(
    name: &'static str,
    tolerance: f32,
    measure_error: fn(&Device) -> f32,
) -> KernelCheck {
    KernelCheck { name, tolerance, measure_error }
}

pub const KERNEL_CHECKS: [KernelCheck; 10] = [
    define_check("convolution with batch norm, float32", 2e-5, check_float32_convolution),
    define_check("convolution with batch norm, bfloat16", 0.15, check_bfloat16_convolution),
    define_check("bfloat16 gradients of small integers", 0.0, check_exact_gradients),
    define_check("wide 3 × 3 convolutions of small integers", 0.0, |device| {
        check_winograd_convolution(device, true)
    }),
    define_check("wide 3 × 3 convolutions, bfloat16", 0.01, |device| {
        check_winograd_convolution(device, false)
    }),
    define_check("residual block", 2e-5, check_residual_block),
    define_check("max pooling", 0.0, check_relu_max_pool),
    define_check("image normalization", 1e-6, check_image_normalization),
    define_check("Adam and SGD", 1e-5, check_optimizer),
    define_check("linear layer", 1e-5, check_linear),
];
