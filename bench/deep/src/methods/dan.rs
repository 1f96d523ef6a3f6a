//! Deep adaptation network (Long et al., ICML 2015), with TLlib's kernel.
//!
//! The biased MMD², where k(x, y) is the sum of exp(−‖x − y‖² / 2αρ) over α = ⅛, ¼, …, 2, and ρ is the
//! batch's mean squared distance. TLlib takes the linear-time estimator; this is the quadratic one.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::NonNegative;

use crate::{batch::Batch, discrepancy::Kernel, method::Penalty};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dan {
    lambda: NonNegative,
}

impl Default for Dan {
    fn default() -> Self {
        Self { lambda: NonNegative(1.0) }
    }
}

impl Penalty for Dan {
    const NAME: &'static str = "dan";
    const SUMMARY: &'static str =
        "maximum mean discrepancy with kernels that follow the features' scale";

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        batch.mean_gap(|features| features, |x, y| Kernel::adaptive(x, y).mmd()) * self.lambda.0
    }
}
