//! Entropy minimization (Grandvalet and Bengio, NeurIPS 2004): the mean entropy of the target's
//! predictions. Combined with `safn` it is SAFN+ENT.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::NonNegative;
use shiftbench_nn::compute_entropies;

use crate::{
    batch::Batch,
    method::{InputRequirement, Penalty},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Entropy {
    lambda: NonNegative,
}

impl Default for Entropy {
    fn default() -> Self {
        Self { lambda: NonNegative(0.1) }
    }
}

impl Penalty for Entropy {
    const NAME: &'static str = "entropy";
    const SUMMARY: &'static str = "makes the target's predictions confident";
    const INPUTS: InputRequirement = InputRequirement::Target;

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        compute_entropies(batch.target().logits.clone()).mean() * self.lambda.0
    }
}
