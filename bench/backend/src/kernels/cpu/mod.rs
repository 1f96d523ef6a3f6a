//! bfloat16 convolutions for processors with AVX-512 BF16 and without AMX. Each entry point
//! returns `None` if libtorch should compute the result instead.

#![cfg(target_arch = "x86_64")]
// Index loops over small arrays are unrolled into registers, whereas iterators may leave calls.
#![expect(clippy::needless_range_loop)]

pub(crate) mod bf16_images;
pub(crate) mod direct_weight_gradient;
pub(crate) mod register;
pub(crate) mod weight_gradient;
pub(crate) mod winograd_convolution;
pub(crate) mod winograd_transforms;
pub(crate) mod winograd_weight_gradient;
