//! Balanced distribution adaptation (Wang et al., ICDM 2017).
//!
//! M = (1 − μ)·C·e₀e₀ᵀ + μ Σ e_c e_cᵀ and G = I. At μ = 0.5 it is JDA.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension, Positive, Rounds};

use crate::{
    balance::BalanceFactor,
    kernel::{KernelKey, KernelType},
    solver::{Solver, SolverMethod},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bda {
    kernel: KernelType,
    /// The RBF kernel's γ.
    gamma: Positive,
    dim: Dimension,
    lambda: Positive,
    rounds: Rounds,
    /// The weight of the class terms, or `auto`.
    mu: BalanceFactor,
}

impl Default for Bda {
    fn default() -> Self {
        Self {
            kernel: KernelType::Linear,
            gamma: Positive(1.0),
            dim: Count(100),
            lambda: Positive(1.0),
            rounds: Count(10),
            mu: BalanceFactor::Fixed(0.5),
        }
    }
}

impl SolverMethod for Bda {
    const NAME: &'static str = "bda";
    const SUMMARY: &'static str = "JDA with a balance between the marginal and the class terms";

    fn create_solver(&self) -> Solver {
        Solver {
            round_count: self.rounds.0,
            mu: Some(self.mu),
            unit_embedding: true,
            ..Solver::create_marginal(
                KernelKey::new(self.kernel, self.gamma.0),
                self.dim.0,
                self.lambda.0,
            )
        }
    }
}
