//! Empirical risk minimization: the mean cross-entropy on the sources. Every run has this term,
//! unless another term supervises.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_nn::Parameters;

use crate::{
    batch::Batch,
    method::{InputRequirement, Loss, Method, Setup},
};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Erm {
    /// Passes target batches through the network without a loss. That alone updates the running
    /// statistics of trainable batch norms, so this is the control for an adaptation method.
    forward_target: bool,
}

impl Method for Erm {
    const NAME: &'static str = "erm";
    const SUMMARY: &'static str = "cross-entropy on the pooled sources";
    const INPUTS: InputRequirement = InputRequirement::Sources;
    const SUPERVISES: bool = true;

    fn forwards_target(&self) -> bool {
        self.forward_target
    }

    fn build(self, _: &mut Setup) -> impl Loss + use<> {
        self
    }
}

impl Loss for Erm {
    fn loss(&self, batch: &Batch, _: &Parameters) -> Tensor<1> {
        batch.risks().mean()
    }
}
