//! Variance risk extrapolation (Krueger et al., ICML 2021): λ times the population variance of the
//! sources' risks. DomainBed also restarts Adam when the weight rises; this does not.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::{
    Range,
    number::{Count, NonNegative},
};

use crate::{
    batch::Batch,
    method::{InputRequirement, Penalty},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Vrex {
    lambda: NonNegative,
    /// The number of initial steps in which the weight is at most 1.
    anneal: Count<0, 100_000_000>,
}

impl Default for Vrex {
    fn default() -> Self {
        Self { lambda: NonNegative(10.0), anneal: Count(500) }
    }
}

impl Penalty for Vrex {
    const NAME: &'static str = "vrex";
    const SUMMARY: &'static str = "penalizes the variance of the sources' risks";
    const INPUTS: InputRequirement = InputRequirement::MultipleSources;
    const SEARCH: &'static [(&'static str, Range)] =
        &[("lambda", Range::LogUniform(0.1, 1e5)), ("anneal", Range::Times(0.002, 20.0))];

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let risks = batch.risks();
        let lambda = self.lambda.0;
        let weight = if batch.step < self.anneal.0 { lambda.min(1.0) } else { lambda };
        (risks.clone() - risks.mean()).square().mean() * weight
    }
}
