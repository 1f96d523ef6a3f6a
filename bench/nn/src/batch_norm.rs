//! The parameters of a batch norm layer, and the statistics that a forward pass uses.

use burn::tensor::Tensor;
use shiftbench_backend::{BATCH_NORM_MOMENTUM, NormStatistics, reference_kernels};

use crate::{
    parameter_builder::{Init, Parameter, ParameterBuilder},
    parameters::Parameters,
};

#[derive(Clone, Copy, PartialEq)]
pub enum BatchNormMode {
    /// Trainable layers use the batch's statistics and update their running statistics.
    Train,
    /// All layers use their running statistics.
    Eval,
    /// All layers use the batch's statistics, and blend them into the running statistics with
    /// this weight.
    Recalibrate(f64),
}

pub struct BatchNorm {
    scale: Parameter<1>,
    shift: Parameter<1>,
    running_mean: Parameter<1>,
    running_variance: Parameter<1>,
    pub(crate) is_trainable: bool,
}

impl BatchNorm {
    pub fn new(
        builder: &mut ParameterBuilder,
        name: &str,
        channel_count: usize,
        is_trainable: bool,
    ) -> Self {
        let mut declare = |suffix: &str, value: f32, is_trainable: bool| {
            builder.declare_parameter(
                format!("{name}.{suffix}"),
                [channel_count],
                Init::Constant(value),
                is_trainable,
            )
        };
        Self {
            scale: declare("weight", 1.0, is_trainable),
            shift: declare("bias", 0.0, is_trainable),
            running_mean: declare("running_mean", 0.0, false),
            running_variance: declare("running_var", 1.0, false),
            is_trainable,
        }
    }

    /// Calls `kernel([scale, shift], running_statistics, use_batch_statistics)`, and stores the
    /// running statistics that it returns.
    pub(crate) fn apply_kernel<T>(
        &self,
        parameters: &mut Parameters,
        mode: BatchNormMode,
        kernel: impl FnOnce([Tensor<1>; 2], NormStatistics, bool) -> (T, Option<NormStatistics>),
    ) -> T {
        let affine = self.get_affine(parameters);
        let previous = self.get_running_statistics(parameters);
        let (output, updated) = if let BatchNormMode::Recalibrate(weight) = mode {
            // Pass zeroed running statistics, so the kernel returns
            // `BATCH_NORM_MOMENTUM * batch_statistic`. Dividing recovers the batch statistic.
            let zeros = NormStatistics {
                mean: previous.mean.zeros_like(),
                variance: previous.variance.zeros_like(),
            };
            let (output, scaled) = kernel(affine, zeros, true);
            let blend = |old: Tensor<1>, scaled: Tensor<1>| {
                old * (1.0 - weight) + scaled * (weight / BATCH_NORM_MOMENTUM)
            };
            let blended = scaled.map(|scaled| NormStatistics {
                mean: blend(previous.mean, scaled.mean),
                variance: blend(previous.variance, scaled.variance),
            });
            (output, blended)
        } else {
            kernel(affine, previous, mode == BatchNormMode::Train && self.is_trainable)
        };
        if let Some(updated) = updated {
            parameters.set(self.running_mean, updated.mean);
            parameters.set(self.running_variance, updated.variance);
        }
        output
    }

    pub fn forward(
        &self,
        parameters: &mut Parameters,
        input: Tensor<2>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        self.apply_kernel(parameters, mode, |affine, running, use_batch_statistics| {
            reference_kernels::batch_norm(input, affine, running, use_batch_statistics)
        })
    }

    /// Uses the batch's statistics and stores none, for a layer that is used only in training.
    pub fn forward_without_tracking(&self, parameters: &Parameters, input: Tensor<2>) -> Tensor<2> {
        let running = self.get_running_statistics(parameters);
        reference_kernels::batch_norm(input, self.get_affine(parameters), running, true).0
    }

    fn get_affine(&self, parameters: &Parameters) -> [Tensor<1>; 2] {
        [parameters.get(self.scale), parameters.get(self.shift)]
    }

    fn get_running_statistics(&self, parameters: &Parameters) -> NormStatistics {
        NormStatistics {
            mean: parameters.get(self.running_mean),
            variance: parameters.get(self.running_variance),
        }
    }
}
