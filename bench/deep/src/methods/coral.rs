//! Deep CORAL (Sun and Saenko, ECCV Workshops 2016), with the means matched too, as in DomainBed.
//!
//! For d features: ‖μ_X − μ_Y‖² / d + ‖C_X − C_Y‖²_F / d², the covariances taken with n − 1.

use burn::tensor::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::NonNegative;

use crate::{batch::Batch, method::Penalty};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Coral {
    lambda: NonNegative,
}

impl Default for Coral {
    fn default() -> Self {
        Self { lambda: NonNegative(1.0) }
    }
}

impl Penalty for Coral {
    const NAME: &'static str = "coral";
    const SUMMARY: &'static str = "matches the means and covariances of the domains' features";

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let mean_square = |a: &Tensor<2>, b: &Tensor<2>| (a.clone() - b.clone()).square().mean();
        let coral =
            batch.mean_gap(compute_moments, |(mean_x, covariance_x), (mean_y, covariance_y)| {
                mean_square(mean_x, mean_y) + mean_square(covariance_x, covariance_y)
            });
        coral * self.lambda.0
    }
}

fn compute_moments(features: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
    let sample_count = features.dims()[0] as f64;
    let mean = features.clone().mean_dim(0);
    let centered = features - mean.clone();
    (mean, (centered.clone() / (sample_count - 1.0)).transpose().matmul(centered))
}
