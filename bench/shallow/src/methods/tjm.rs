//! Transfer joint matching (Long et al., CVPR 2014).
//!
//! M = e₀e₀ᵀ, with an L2,1 penalty on the source rows of A that downweights irrelevant samples.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension, Positive, Rounds};

use crate::{
    kernel::{KernelKey, SampleKernel},
    solver::{Solver, SolverMethod},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tjm {
    kernel: SampleKernel,
    /// The RBF kernel's γ.
    gamma: Positive,
    dim: Dimension,
    lambda: Positive,
    rounds: Rounds,
}

impl Default for Tjm {
    fn default() -> Self {
        Self {
            kernel: SampleKernel::Linear,
            gamma: Positive(1.0),
            dim: Count(20),
            lambda: Positive(1.0),
            rounds: Count(10),
        }
    }
}

impl SolverMethod for Tjm {
    const NAME: &'static str = "tjm";
    const SUMMARY: &'static str = "aligns the means and reweighs the source samples";

    fn create_solver(&self) -> Solver {
        Solver {
            round_count: self.rounds.0,
            instance_weights: true,
            ..Solver::create_marginal(
                KernelKey::new(self.kernel, self.gamma.0),
                self.dim.0,
                self.lambda.0,
            )
        }
    }
}
