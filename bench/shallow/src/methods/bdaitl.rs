//! Balanced distribution adaptation with instance-based transfer learning (Huang and Zeng, Journal
//! of Zhengzhou University), reconstructed from the two methods that it combines.
//!
//! M is BDA's, with each half of e_c times the root of that class's fraction of its domain, and G is
//! TJM's L2,1 penalty on the source rows of A.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension, Positive, Rounds};

use crate::{
    balance::BalanceFactor,
    kernel::{KernelKey, SampleKernel},
    solver::{Solver, SolverMethod},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bdaitl {
    kernel: SampleKernel,
    /// The RBF kernel's γ.
    gamma: Positive,
    dim: Dimension,
    lambda: Positive,
    rounds: Rounds,
    /// The weight of the class terms, or `auto`.
    mu: BalanceFactor,
    class_weights: bool,
    instance_weights: bool,
}

impl Default for Bdaitl {
    fn default() -> Self {
        Self {
            kernel: SampleKernel::Linear,
            gamma: Positive(1.0),
            dim: Count(20),
            lambda: Positive(1.0),
            rounds: Count(10),
            mu: BalanceFactor::Fixed(0.5),
            class_weights: true,
            instance_weights: true,
        }
    }
}

impl SolverMethod for Bdaitl {
    const NAME: &'static str = "bdaitl";
    const SUMMARY: &'static str = "BDA with class weights and TJM's source-sample weights";

    fn create_solver(&self) -> Solver {
        Solver {
            round_count: self.rounds.0,
            mu: Some(self.mu),
            class_weights: self.class_weights,
            instance_weights: self.instance_weights,
            unit_embedding: true,
            ..Solver::create_marginal(
                KernelKey::new(self.kernel, self.gamma.0),
                self.dim.0,
                self.lambda.0,
            )
        }
    }
}
