//! Random inputs for the kernels, and the error between two sets of results.

use burn::tensor::{Device, Gradients, Tensor, TensorData};
use rand::RngExt;
use shiftbench_core::SeededRng;

use crate::kernels::conv_batch_norm::{ConvBatchNormArguments, NormStatistics};

pub(crate) struct InputSampler {
    pub rng: SeededRng,
    device: Device,
}

impl InputSampler {
    pub fn new(seed: u64, device: &Device) -> Self {
        Self { rng: rand::SeedableRng::seed_from_u64(seed), device: device.clone() }
    }

    /// Samples uniformly from -1 to 1.
    pub fn sample_tensor<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<D> {
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_| self.rng.random_range(-1.0..1.0)).collect();
        Tensor::from_data(TensorData::new(values, shape), &self.device)
    }

    pub fn sample_layer(
        &mut self,
        [in_channels, out_channels]: [usize; 2],
        kernel_size: usize,
        stride: usize,
        use_batch_statistics: bool,
        relu: bool,
    ) -> ConvBatchNormArguments {
        ConvBatchNormArguments {
            weight: self.sample_tensor([out_channels, kernel_size, kernel_size, in_channels]),
            stride,
            scale: self.sample_tensor([out_channels]),
            shift: self.sample_tensor([out_channels]),
            running: NormStatistics {
                mean: self.sample_tensor([out_channels]),
                variance: self.sample_tensor([out_channels]) + 1.5,
            },
            use_batch_statistics,
            relu,
        }
    }
}

pub(crate) fn read_values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.without_autodiff().try_into_vec_as().expect("the tensor is numeric")
}

pub(crate) fn read_gradient<const D: usize>(leaf: &Tensor<D>, gradients: &Gradients) -> Vec<f32> {
    read_values(leaf.grad(gradients).expect("the leaf requires a gradient"))
}

pub(crate) fn create_leaf<const D: usize>(tensor: &Tensor<D>) -> Tensor<D> {
    tensor.clone().autodiff().require_grad()
}

/// Returns the largest relative error of any result in any case. `compute_results` returns the
/// native and the reference results of a case. A NaN or a length mismatch is an infinite error.
pub(crate) fn find_max_error(
    case_count: u64,
    compute_results: impl Fn(u64) -> [Vec<Vec<f32>>; 2],
) -> f32 {
    let mut max_error = 0f32;
    for case in 0..case_count {
        let [actual_results, expected_results] = compute_results(case);
        if actual_results.len() != expected_results.len() {
            return f32::INFINITY;
        }
        for (actual, expected) in actual_results.iter().zip(&expected_results) {
            let squared_error: f32 =
                actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
            let squared_norm: f32 = expected.iter().map(|value| value * value).sum();
            if actual.len() != expected.len() || squared_error.is_nan() {
                return f32::INFINITY;
            }
            max_error = max_error.max((squared_error / squared_norm.max(f32::MIN_POSITIVE)).sqrt());
        }
    }
    max_error
}
