//! Selection of the weight gradient kernel, and the reduction over threads.

use std::{ops::Range, slice, sync::Mutex};

use tch::{Device, Kind, Tensor};

use crate::{
    bindings,
    kernels::cpu::{
        bf16_images::Bf16Images,
        direct_weight_gradient::DirectWeightGradient,
        winograd_transforms::{count_tiles, is_winograd_shape},
        winograd_weight_gradient::accumulate_winograd_gradients,
    },
};

/// Returns the float32 gradients of the weight and the bias. `size` is the kernel size.
pub fn compute_weight_gradient(
    grad: &Tensor,
    input: &Tensor,
    size: usize,
    stride: usize,
) -> Option<(Tensor, Tensor)> {
    let grad = Bf16Images::new(grad)?;
    let input = Bf16Images::new(input)?;
    let shape = [grad.channels, size, size, input.channels];
    if stride == 1 && is_winograd_shape(shape) {
        // SAFETY: a `Bf16Images` value proves that the processor has the target features.
        return Some(sum_over_threads(shape, count_tiles(grad), &|range, weight, bias| unsafe {
            accumulate_winograd_gradients(grad, input, range, weight, bias)
        }));
    }
    let direct = DirectWeightGradient::new(grad, input, size, stride)?;
    // SAFETY: a `Bf16Images` value proves that the processor has the target features.
    Some(sum_over_threads(shape, direct.count_positions(), &|range, weight, bias| unsafe {
        direct.accumulate(range, weight, bias)
    }))
}

type AccumulateFn<'a> = dyn Fn(Range<usize>, &mut [f32], &mut [f32]) + Sync + 'a;

/// Each thread accumulates one range of the terms into a separate pair of tensors.
fn sum_over_threads(
    shape: [usize; 4],
    term_count: usize,
    accumulate: &AccumulateFn,
) -> (Tensor, Tensor) {
    let shape = shape.map(|size| size as i64);
    let thread_count = tch::get_num_threads() as usize;
    let zeros = |shape: &[i64]| Tensor::zeros(shape, (Kind::Float, Device::Cpu));
    let sums: Vec<_> =
        (0..thread_count).map(|_| Mutex::new((zeros(&shape), zeros(&shape[..1])))).collect();
    bindings::parallel_for(thread_count, &|thread| {
        let (weight, bias) = &*sums[thread].lock().expect("only this thread locks it");
        // SAFETY: the tensors are contiguous float32, and only this thread accesses them.
        let [weight, bias] = [weight, bias]
            .map(|sum| unsafe { slice::from_raw_parts_mut(sum.data_ptr().cast(), sum.numel()) });
        accumulate(
            term_count * thread / thread_count..term_count * (thread + 1) / thread_count,
            weight,
            bias,
        );
    });
    let sums = sums.into_iter().map(|sum| sum.into_inner().expect("no thread panicked"));
    let add = |(mut weight, mut bias): (Tensor, Tensor), other: (Tensor, Tensor)| {
        weight += other.0;
        bias += other.1;
        (weight, bias)
    };
    sums.reduce(add).expect("there is a thread")
}
