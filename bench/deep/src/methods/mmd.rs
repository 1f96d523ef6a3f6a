//! Maximum mean discrepancy (Li et al., CVPR 2018), with DomainBed's kernel.
//!
//! The biased MMD², where k(x, y) is the sum of exp(−g‖x − y‖²) over g = 10⁻³, 10⁻², …, 10³.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::NonNegative;

use crate::{batch::Batch, discrepancy::Kernel, method::Penalty};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mmd {
    lambda: NonNegative,
}

impl Default for Mmd {
    fn default() -> Self {
        Self { lambda: NonNegative(1.0) }
    }
}

impl Penalty for Mmd {
    const NAME: &'static str = "mmd";
    const SUMMARY: &'static str = "maximum mean discrepancy between the domains' features";

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        batch.mean_gap(|features| features, |x, y| Kernel::fixed(x, y).mmd()) * self.lambda.0
    }
}
