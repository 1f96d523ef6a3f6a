//! Minimum class confusion (Jin et al., ECCV 2020).
//!
//! On the target, P = softmax(logits / T), and W holds each sample's 1 + e^(−entropy), held fixed.
//! The term is the off-diagonal sum of PᵀW P, with its rows scaled to sum to 1, over the number of
//! classes. That scaling also undoes any factor on W.

use burn::tensor::{Tensor, activation::softmax};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{NonNegative, Positive};
use shiftbench_nn::compute_entropies;

use crate::{
    batch::Batch,
    method::{InputRequirement, Penalty},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mcc {
    lambda: NonNegative,
    temperature: Positive,
}

impl Default for Mcc {
    fn default() -> Self {
        Self { lambda: NonNegative(1.0), temperature: Positive(2.5) }
    }
}

impl Penalty for Mcc {
    const NAME: &'static str = "mcc";
    const SUMMARY: &'static str =
        "minimizes the confusion between classes in the target's predictions";
    const INPUTS: InputRequirement = InputRequirement::Target;

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let logits = batch.target().logits.clone() / self.temperature.0;
        let certainty = (-compute_entropies(logits.clone().without_autodiff())).exp() + 1.0;
        let probabilities = softmax(logits, 1);
        // The diagonal and the row sums are computed without the matrix, since each row of P sums to 1.
        let weighted = probabilities.clone() * certainty;
        let diagonal = (weighted.clone() * probabilities).sum_dim(0);
        (-(diagonal / weighted.sum_dim(0).clamp_min(1e-12)).mean() + 1.0) * self.lambda.0
    }
}
