//! A borrowed view of a bfloat16 tensor.

use std::slice;

use shiftbench_core::CpuFeatures;
use tch::{Kind, Tensor};

/// The bits of a `[count, height, width, channels]` bfloat16 tensor.
#[derive(Clone, Copy)]
pub(crate) struct Bf16Images<'a> {
    pub bits: &'a [u16],
    pub count: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl<'a> Bf16Images<'a> {
    /// Returns `None` unless the processor supports these kernels, so a value proves that it does.
    pub fn new(tensor: &'a Tensor) -> Option<Self> {
        let features = CpuFeatures::get();
        // With AMX, oneDNN is much faster than these kernels.
        let is_supported = features.has_bfloat16
            && !features.has_amx
            && tensor.device() == tch::Device::Cpu
            && tensor.kind() == Kind::BFloat16
            && tensor.is_contiguous();
        if !is_supported {
            return None;
        }
        let [count, height, width, channels] =
            <[i64; 4]>::try_from(tensor.size()).ok()?.map(|size| size as usize);
        // SAFETY: a contiguous CPU tensor of 16-bit numbers, which nothing writes while it is borrowed.
        let bits = unsafe { slice::from_raw_parts(tensor.data_ptr().cast(), tensor.numel()) };
        Some(Self { bits, count, height, width, channels })
    }
}
