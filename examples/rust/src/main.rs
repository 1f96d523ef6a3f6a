//! shiftbench with one more method: λ‖μ_X − μ_Y‖², the squared distance between two domains' mean features.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench::{Batch, Methods, Penalty, Tensor, number::NonNegative};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct MeanDistance {
    lambda: NonNegative,
}

impl Default for MeanDistance {
    fn default() -> Self {
        Self { lambda: NonNegative(0.01) }
    }
}

impl Penalty for MeanDistance {
    const NAME: &'static str = "mean-gap";
    const SUMMARY: &'static str = "matches the means of the domains' features";

    fn loss(&self, batch: &Batch) -> Tensor<1> {
        let distance = |x: &Tensor<2>, y: &Tensor<2>| (x.clone() - y.clone()).square().sum();
        batch.mean_gap(|features| features.mean_dim(0), distance) * self.lambda.0
    }
}

fn main() -> std::process::ExitCode {
    shiftbench::run(Methods::builtin().with::<MeanDistance>())
}
