//! Convolution, batch norm, residual addition and ReLU as one operation.

use burn::{backend::libtorch::TchTensor, tensor::Tensor};
use tch::Kind;

use crate::{
    autodiff::{
        BackwardState, KernelInput, from_channels_last, from_primitive, into_primitive,
        record_operation, to_channels_last,
    },
    bindings,
    kernels::{conv_epilogue::ConvEpilogue, convolution::ConvGeometry},
};

pub(crate) const BATCH_NORM_EPSILON: f64 = 1e-5;
/// The weight of one batch in the running statistics.
pub const BATCH_NORM_MOMENTUM: f64 = 0.1;

/// A square convolution without bias, padded by half its size, and the batch norm that follows.
/// The tensors are float32. The input's data type sets the precision of the arithmetic.
#[derive(Clone)]
pub struct ConvBatchNormArguments {
    pub weight: Tensor<4>,
    pub stride: usize,
    pub scale: Tensor<1>,
    pub shift: Tensor<1>,
    pub running: NormStatistics,
    /// Normalizes with the statistics of the batch instead of `running`.
    pub use_batch_statistics: bool,
    pub relu: bool,
}

#[derive(Clone)]
pub struct NormStatistics {
    pub mean: Tensor<1>,
    pub variance: Tensor<1>,
}

pub struct ConvBatchNormOutput {
    pub output: Tensor<4>,
    /// The updated running statistics, if `use_batch_statistics` was set.
    pub running: Option<NormStatistics>,
}

/// Computes `relu(batch_norm(convolution(input)) + residual)`.
pub fn conv_batch_norm(
    input: Tensor<4>,
    layer: ConvBatchNormArguments,
    residual: Option<Tensor<4>>,
) -> ConvBatchNormOutput {
    let padding = layer.weight.dims()[1] as i64 / 2;
    let geometry = ConvGeometry { stride: layer.stride as i64, padding };
    let input = KernelInput::from(input);
    let weight = KernelInput::from(layer.weight);
    let scale = KernelInput::from(layer.scale);
    let shift = KernelInput::from(layer.shift);
    let residual = residual.map(KernelInput::from);
    let operands = ForwardOperands {
        geometry,
        input: &input.value.tensor,
        weight: &weight.value,
        scale: &scale.value,
        shift: &shift.value.tensor,
        running_mean: into_primitive(layer.running.mean),
        running_variance: into_primitive(layer.running.variance),
        epilogue: ConvEpilogue {
            bias: None,
            residual: residual.as_ref().map(|residual| &residual.value.tensor),
            relu: layer.relu,
        },
    };
    let result = if layer.use_batch_statistics {
        operands.forward_with_batch_statistics()
    } else {
        operands.forward_with_running_statistics()
    };

    let output = TchTensor::new(result.output);
    let state = ConvBatchNormState {
        geometry,
        input: input.value.clone(),
        kernel: result.kernel,
        norm: result.norm,
        relu_output: layer.relu.then(|| output.clone()),
    };
    let inputs = [Some(input), Some(weight), Some(scale), Some(shift), residual];
    ConvBatchNormOutput { output: record_operation(inputs, output, state), running: result.running }
}

struct ForwardOperands<'a> {
    geometry: ConvGeometry,
    input: &'a tch::Tensor,
    weight: &'a TchTensor,
    scale: &'a TchTensor,
    shift: &'a tch::Tensor,
    running_mean: TchTensor,
    running_variance: TchTensor,
    epilogue: ConvEpilogue<'a>,
}

struct ForwardResult {
    output: tch::Tensor,
    kernel: TchTensor,
    norm: NormState,
    running: Option<NormStatistics>,
}

impl ForwardOperands<'_> {
    fn forward_with_batch_statistics(self) -> ForwardResult {
        let kernel = self.weight.tensor.to_kind(self.input.kind());
        let kernel = TchTensor::from_existing(kernel, self.weight.storage.clone());
        let convolved =
            self.geometry.convolve(self.input, &kernel.tensor, &ConvEpilogue::default());
        let convolved = to_channels_last(&convolved);
        // `native_batch_norm` updates the running statistics in place.
        let mean = self.running_mean.tensor.copy();
        let variance = self.running_variance.tensor.copy();
        let (normalized, batch_mean, inverse_std) = convolved.native_batch_norm(
            Some(&self.scale.tensor),
            Some(self.shift),
            Some(&mean),
            Some(&variance),
            true,
            BATCH_NORM_MOMENTUM,
            BATCH_NORM_EPSILON,
        );
        ForwardResult {
            output: self.epilogue.apply_after_bias(from_channels_last(&normalized)),
            kernel,
            norm: NormState::BatchStatistics {
                convolved: TchTensor::new(convolved),
                scale: self.scale.clone(),
                batch_mean: TchTensor::new(batch_mean),
                inverse_std: TchTensor::new(inverse_std),
            },
            running: Some(NormStatistics {
                mean: from_primitive(TchTensor::new(mean)),
                variance: from_primitive(TchTensor::new(variance)),
            }),
        }
    }

    /// With fixed statistics, batch norm is an affine map per channel. It is folded into the
    /// kernel and a bias, which saves a pass over the activations.
    fn forward_with_running_statistics(self) -> ForwardResult {
        let kind = self.input.kind();
        let inverse_std = (&self.running_variance.tensor + BATCH_NORM_EPSILON).rsqrt();
        let gain = &self.scale.tensor * &inverse_std;
        let bias = (self.shift - &self.running_mean.tensor * &gain).to_kind(kind);
        let kernel = (&self.weight.tensor * gain.view([-1, 1, 1, 1])).to_kind(kind);
        let epilogue = ConvEpilogue { bias: Some(&bias), ..self.epilogue };
        ForwardResult {
            output: self.geometry.convolve(self.input, &kernel, &epilogue),
            kernel: TchTensor::new(kernel),
            norm: NormState::Folded {
                weight: self.weight.clone(),
                gain: TchTensor::new(gain),
                mean: self.running_mean,
                inverse_std: TchTensor::new(inverse_std),
            },
            running: None,
        }
    }
}

#[derive(Clone, Debug)]
struct ConvBatchNormState {
    geometry: ConvGeometry,
    input: TchTensor,
    /// The weight after folding and conversion to the input's data type.
    kernel: TchTensor,
    norm: NormState,
    relu_output: Option<TchTensor>,
}

#[derive(Clone, Debug)]
enum NormState {
    Folded {
        weight: TchTensor,
        gain: TchTensor,
        mean: TchTensor,
        inverse_std: TchTensor,
    },
    BatchStatistics {
        convolved: TchTensor,
        scale: TchTensor,
        batch_mean: TchTensor,
        inverse_std: TchTensor,
    },
}

impl BackwardState<5> for ConvBatchNormState {
    fn backward(self, grad: TchTensor, needs_gradient: [bool; 5]) -> [Option<TchTensor>; 5] {
        let grad = match self.relu_output {
            Some(output) => grad.unary_ops(
                |grad| output.tensor.threshold_backward_grad_input(&grad, &grad, 0),
                |grad| output.tensor.threshold_backward(grad, 0),
            ),
            None => grad,
        };
        let differentiate_convolution = |grad: &tch::Tensor| {
            self.geometry.compute_gradients(
                grad,
                &self.input.tensor,
                &self.kernel.tensor,
                needs_gradient[0],
            )
        };
        let gradients = match self.norm {
            NormState::BatchStatistics { convolved, scale, batch_mean, inverse_std } => {
                let tensors = [
                    &to_channels_last(&grad.tensor),
                    &convolved.tensor,
                    &scale.tensor,
                    &batch_mean.tensor,
                    &inverse_std.tensor,
                ];
                let [convolved_gradient, scale_gradient, shift_gradient] =
                    bindings::batch_norm_backward(tensors, BATCH_NORM_EPSILON);
                let gradients = differentiate_convolution(&from_channels_last(&convolved_gradient));
                [
                    gradients.input,
                    Some(gradients.kernel),
                    Some(scale_gradient),
                    Some(shift_gradient),
                ]
            }
            NormState::Folded { weight, gain, mean, inverse_std } => {
                let mut gradients = differentiate_convolution(&grad.tensor);
                // kernel = weight * gain, bias = shift - mean * gain, gain = scale * inverse_std.
                let gain_gradient = (&gradients.kernel * &weight.tensor).sum_dim_intlist(
                    [1, 2, 3].as_slice(),
                    false,
                    Kind::Float,
                );
                let scale_gradient =
                    (gain_gradient - &mean.tensor * &gradients.bias) * &inverse_std.tensor;
                gradients.kernel *= gain.tensor.view([-1, 1, 1, 1]);
                [
                    gradients.input,
                    Some(gradients.kernel),
                    Some(scale_gradient),
                    Some(gradients.bias),
                ]
            }
        };
        let [input, weight, scale, shift] = gradients.map(|gradient| gradient.map(TchTensor::new));
        [input, weight, scale, shift, Some(grad)]
    }
}
