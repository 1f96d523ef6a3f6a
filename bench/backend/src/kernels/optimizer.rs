//! Adam and SGD steps over all parameters in one call.

use burn::{backend::libtorch::TchTensor, tensor::Tensor};
use tch::Kind;

use crate::{
    autodiff::{from_primitive, into_primitive},
    bindings,
};

pub(crate) const ADAM_BETA2: f64 = 0.999;
pub(crate) const ADAM_EPSILON: f64 = 1e-8;

/// The hyperparameters of one step, as PyTorch defines them: weight decay is added to the gradient.
#[derive(Clone, Copy, Debug)]
pub struct OptimizerStepConfig {
    /// Selects Adam instead of SGD.
    pub adam: bool,
    /// Selects Nesterov momentum for SGD.
    pub nesterov: bool,
    /// The step number, counted from 1.
    pub step: usize,
    pub learning_rate: f64,
    pub momentum: f64,
    pub weight_decay: f64,
}

/// A flattened parameter and its optimizer moments, which are empty before the first step.
#[derive(Clone)]
pub struct ParameterState {
    pub value: Tensor<1>,
    pub moments: Vec<Tensor<1>>,
}

impl ParameterState {
    /// Returns the value, followed by as many moments as the optimizer of `config` needs.
    pub(crate) fn into_tensors(mut self, config: OptimizerStepConfig) -> Vec<Tensor<1>> {
        let moment_count = if config.adam { 2 } else { 1 };
        self.moments.resize_with(moment_count, || self.value.zeros_like());
        self.moments.insert(0, self.value);
        self.moments
    }
}

/// Applies one step to each pair of a parameter and its gradient.
pub fn apply_optimizer_step(
    config: OptimizerStepConfig,
    parameters: Vec<(ParameterState, Tensor<1>)>,
) -> Vec<ParameterState> {
    let mut states: Vec<Vec<TchTensor>> = Vec::new();
    let mut gradients = Vec::new();
    for (state, gradient) in parameters {
        states.push(state.into_tensors(config).into_iter().map(make_writable).collect());
        gradients.push(into_primitive(gradient).tensor.contiguous());
    }
    let Some(device) = gradients.first().map(tch::Tensor::device) else { return Vec::new() };

    let OptimizerStepConfig { learning_rate, momentum, weight_decay, .. } = config;
    let pairs = states.iter().zip(&gradients);
    if config.adam {
        let tensors: Vec<_> = pairs
            .map(|(state, gradient)| {
                [&state[0].tensor, gradient, &state[1].tensor, &state[2].tensor]
            })
            .collect();
        let step = tch::Tensor::full([] as [i64; 0], config.step as f64, (Kind::Float, device));
        let betas = [momentum, ADAM_BETA2];
        bindings::fused_adam(&tensors, &step, learning_rate, betas, weight_decay, ADAM_EPSILON);
    } else {
        let tensors: Vec<_> =
            pairs.map(|(state, gradient)| [&state[0].tensor, gradient, &state[1].tensor]).collect();
        bindings::fused_sgd(&tensors, learning_rate, momentum, weight_decay, config.nesterov);
    }

    states
        .into_iter()
        .map(|mut tensors| ParameterState {
            value: from_primitive(tensors.remove(0)),
            moments: tensors.into_iter().map(from_primitive).collect(),
        })
        .collect()
}

/// The fused kernels write in place, so a tensor that has another owner is copied first.
fn make_writable(tensor: Tensor<1>) -> TchTensor {
    let tensor = into_primitive(tensor);
    if tensor.can_mut() && tensor.tensor.is_contiguous() {
        tensor
    } else {
        TchTensor::new(tensor.tensor.copy().contiguous())
    }
}
