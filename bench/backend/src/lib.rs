//! The only crate that calls libtorch: devices, determinism and native kernels.
//!
//! Its interface is burn's `Tensor`. Images and activations are `[batch, height, width, channels]`
//! and convolution weights are `[out, height, width, in]`, which is libtorch's channels-last
//! layout. Each kernel is tested against its definition in [`reference_kernels`].

// burn 0.22 deprecates its libtorch backend. A change of backend would replace this crate.
#![allow(deprecated)]

mod arena;
mod autodiff;
mod bindings;
mod device;
mod kernels;
mod process;
pub mod reference_kernels;
mod self_test;

pub use device::{LibtorchBuild, load_cuda_library, open_device};
pub use kernels::{
    conv_batch_norm::{
        BATCH_NORM_MOMENTUM, ConvBatchNormArguments, ConvBatchNormOutput, NormStatistics,
        conv_batch_norm,
    },
    image_normalization::normalize_images,
    linear::linear,
    max_pool::relu_max_pool,
    optimizer::{OptimizerStepConfig, ParameterState, apply_optimizer_step},
};
pub use process::{DeterminismFlags, set_thread_count};
pub use self_test::kernel_checks::{KERNEL_CHECKS, KernelCheck};
