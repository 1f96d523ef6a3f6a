//! Hard adaptive feature norm (Xu et al., ICCV 2019).
//!
//! λ[(mean‖f_s‖ − R)² + (mean‖f_t‖ − R)²] pulls both domains' mean feature norms to one large radius.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{NonNegative, Positive};

use crate::{
    batch::Batch,
    method::{InputRequirement, Penalty},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hafn {
    lambda: NonNegative,
    /// R, the target norm.
    radius: Positive,
}

impl Default for Hafn {
    fn default() -> Self {
        Self { lambda: NonNegative(0.05), radius: Positive(25.0) }
    }
}

impl Penalty for Hafn {
    const NAME: &'static str = "hafn";
    const SUMMARY: &'static str = "pulls each domain's mean feature norm to one radius";
    const INPUTS: InputRequirement = InputRequirement::Features;

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let penalties = batch.norms().map(|norms| (norms.mean() - self.radius.0).square());
        Tensor::cat(penalties.collect(), 0).sum() * self.lambda.0
    }
}
