//! Group distributionally robust optimisation (Sagawa et al., ICLR 2020), with the sources as groups.
//!
//! Each step multiplies a source's weight q by exp(η · its risk) and scales the weights to sum to 1.
//! The loss is Σ q · risk.

use burn::tensor::{Tensor, activation::log_softmax};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::{Range, number::NonNegative};
use shiftbench_nn::{Init, Parameter, Parameters};

use crate::{
    batch::Batch,
    method::{InputRequirement, Loss, Method, Setup},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupDro {
    eta: NonNegative,
}

impl Default for GroupDro {
    fn default() -> Self {
        Self { eta: NonNegative(0.01) }
    }
}

impl Method for GroupDro {
    const NAME: &'static str = "groupdro";
    const SUMMARY: &'static str = "cross-entropy with more weight on the sources that do worst";
    const INPUTS: InputRequirement = InputRequirement::MultipleSources;
    const SUPERVISES: bool = true;
    const SEARCH: &'static [(&'static str, Range)] = &[("eta", Range::WEIGHT)];

    fn build(self, setup: &mut Setup) -> impl Loss + use<> {
        let log_weights = setup.builder.declare_buffer(
            "groupdro.log_weights".into(),
            [setup.source_count],
            Init::Constant(0.0),
        );
        GroupDroLoss { eta: self.eta.0, log_weights }
    }
}

struct GroupDroLoss {
    eta: f64,
    log_weights: Parameter<1>,
}

impl Loss for GroupDroLoss {
    fn loss(&self, batch: &Batch, parameters: &Parameters) -> Tensor<1> {
        let risks = batch.risks();
        let unnormalized =
            parameters.get(self.log_weights) + risks.clone().without_autodiff() * self.eta;
        let log_weights = log_softmax(unnormalized, 0);
        parameters.queue_buffer_update(self.log_weights, log_weights.clone());
        (risks * log_weights.exp()).sum()
    }
}
