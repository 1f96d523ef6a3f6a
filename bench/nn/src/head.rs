//! The layers that map the backbone's output to the features that losses see, and those to logits.

use burn::tensor::{Tensor, activation::relu};
use shiftbench_config::{DeepRunConfig, HeadKind};

use crate::{
    batch_norm::{BatchNorm, BatchNormMode},
    layers::{Dropout, Linear},
    parameter_builder::{Init, ParameterBuilder},
    parameters::Parameters,
};

pub struct Head {
    hidden: Option<Linear>,
    norm: Option<BatchNorm>,
    pub dropout: Dropout,
    pub classifier: Linear,
    pub feature_dim: usize,
}

impl Head {
    pub(crate) fn new(builder: &mut ParameterBuilder, config: &DeepRunConfig) -> Self {
        let model = &config.model;
        let is_afn = model.head == HeadKind::Afn;
        let create_linear =
            |builder: &mut ParameterBuilder, name: &str, input_dim: usize, output_dim: usize| {
                if is_afn {
                    Linear::with_init(
                        Init::Normal { deviation: 0.01 },
                        builder,
                        name,
                        input_dim,
                        output_dim,
                    )
                } else {
                    Linear::new(builder, name, input_dim, output_dim)
                }
            };
        let input_dim = config.head_input_dim();
        let has_hidden_layer = model.head != HeadKind::Linear;
        let feature_dim = if has_hidden_layer { model.head_width } else { input_dim };
        let create_dropout =
            if is_afn { Dropout::preserving_norm } else { Dropout::preserving_mean };
        Self {
            hidden: has_hidden_layer
                .then(|| create_linear(builder, "head.0", input_dim, feature_dim)),
            norm: model.head_norm.then(|| BatchNorm::new(builder, "head.1", feature_dim, true)),
            dropout: create_dropout(model.dropout),
            classifier: create_linear(builder, "fc", feature_dim, config.data.classes.len()),
            feature_dim,
        }
    }

    /// Returns the features before dropout.
    pub(crate) fn forward_features(
        &self,
        parameters: &mut Parameters,
        input: Tensor<2>,
        mode: BatchNormMode,
    ) -> Tensor<2> {
        let Some(hidden) = &self.hidden else { return input };
        let mut values = hidden.forward(parameters, input);
        if let Some(norm) = &self.norm {
            values = norm.forward(parameters, values, mode);
        }
        relu(values)
    }
}
