//! The layers of heads and discriminators, always in float32.

use burn::tensor::{Tensor, TensorData};
use rand::RngExt;
use shiftbench_backend::linear;
use shiftbench_core::SeededRng;

use crate::{
    parameter_builder::{Init, Parameter, ParameterBuilder},
    parameters::Parameters,
};

/// A linear layer with PyTorch's parameter names and shapes.
pub struct Linear {
    weight: Parameter<2>,
    bias: Parameter<1>,
}

impl Linear {
    /// Uses PyTorch's default initialization.
    pub fn new(
        builder: &mut ParameterBuilder,
        name: &str,
        input_dim: usize,
        output_dim: usize,
    ) -> Self {
        let init = Init::Uniform { bound: (input_dim as f32).sqrt().recip() };
        Self::with_init(init, builder, name, input_dim, output_dim)
    }

    pub fn with_init(
        init: Init,
        builder: &mut ParameterBuilder,
        name: &str,
        input_dim: usize,
        output_dim: usize,
    ) -> Self {
        Self {
            weight: builder.declare_parameter(
                format!("{name}.weight"),
                [output_dim, input_dim],
                init,
                true,
            ),
            bias: builder.declare_parameter(format!("{name}.bias"), [output_dim], init, true),
        }
    }

    pub fn forward(&self, parameters: &Parameters, input: Tensor<2>) -> Tensor<2> {
        linear(input, parameters.get(self.weight), parameters.get(self.bias))
    }
}

/// Zeroes each value with `probability`, and multiplies the others by `gain`.
#[derive(Clone, Copy)]
pub struct Dropout {
    probability: f64,
    gain: f64,
}

impl Dropout {
    pub fn preserving_mean(probability: f64) -> Self {
        Self { probability, gain: (1.0 - probability).recip() }
    }

    /// Preserves the expected squared L2 norm, so that norms agree between training and evaluation.
    pub fn preserving_norm(probability: f64) -> Self {
        Self { probability, gain: (1.0 - probability).sqrt().recip() }
    }

    pub fn forward(self, input: Tensor<2>, rng: &mut SeededRng) -> Tensor<2> {
        if self.probability == 0.0 {
            return input;
        }
        let threshold = (self.probability * f64::from(u32::MAX)) as u32;
        let mut samples = vec![0u32; input.shape().num_elements()];
        rng.fill(&mut samples[..]);
        let mask: Vec<f32> = samples
            .into_iter()
            .map(|sample| f32::from(sample >= threshold) * self.gain as f32)
            .collect();
        let mask = Tensor::from_data(TensorData::new(mask, input.shape()), &input.device());
        input * mask
    }
}
