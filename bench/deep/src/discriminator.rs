//! A domain discriminator behind a gradient reversal layer.

use burn::tensor::{Tensor, activation::relu};
use shiftbench_nn::{
    BatchNorm, Linear, Parameters, cross_entropy, encode_one_hot, reverse_gradient,
};

use crate::method::Setup;

pub struct DomainDiscriminator {
    hidden_layers: [HiddenLayer; 2],
    output_layer: Linear,
}

struct HiddenLayer {
    linear: Linear,
    norm: Option<BatchNorm>,
}

impl DomainDiscriminator {
    /// Creates the layers `input_dim` → `hidden_dim` → `hidden_dim` → `setup.domain_count`.
    pub fn new(
        setup: &mut Setup,
        name: &str,
        input_dim: usize,
        hidden_dim: usize,
        use_batch_norm: bool,
    ) -> Self {
        let builder = &mut *setup.builder;
        let hidden_layers =
            [(0, input_dim), (1, hidden_dim)].map(|(index, input_dim)| HiddenLayer {
                linear: Linear::new(builder, &format!("{name}.{index}"), input_dim, hidden_dim),
                norm: use_batch_norm.then(|| {
                    BatchNorm::new(builder, &format!("{name}.norm{index}"), hidden_dim, true)
                }),
            });
        let output_layer =
            Linear::new(builder, &format!("{name}.2"), hidden_dim, setup.domain_count);
        Self { hidden_layers, output_layer }
    }

    /// Returns the cross-entropy of predicting each sample's domain. The gradient of
    /// `inputs_by_domain` is multiplied by `-strength`.
    pub fn loss(
        &self,
        inputs_by_domain: Vec<Tensor<2>>,
        strength: f64,
        parameters: &Parameters,
    ) -> Tensor<1> {
        let mut domain_indices = Vec::new();
        for (domain_index, inputs) in inputs_by_domain.iter().enumerate() {
            domain_indices.extend(std::iter::repeat_n(domain_index, inputs.dims()[0]));
        }
        let labels =
            encode_one_hot(&domain_indices, inputs_by_domain.len(), &inputs_by_domain[0].device());

        let mut values = reverse_gradient(Tensor::cat(inputs_by_domain, 0), strength);
        for layer in &self.hidden_layers {
            values = layer.linear.forward(parameters, values);
            if let Some(norm) = &layer.norm {
                values = norm.forward_without_tracking(parameters, values);
            }
            values = relu(values);
        }
        cross_entropy(self.output_layer.forward(parameters, values), labels)
    }
}
