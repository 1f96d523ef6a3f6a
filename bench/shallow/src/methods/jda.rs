//! Joint distribution adaptation (Long et al., ICCV 2013).
//!
//! M = C·e₀e₀ᵀ + Σ e_c e_cᵀ and G = I, where e_c is e₀ within class c, by the target's
//! pseudo-labels. M is normalised, so this is an even balance of the two terms.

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
pub struct Jda {
    kernel: KernelType,
    /// The RBF kernel's γ.
    gamma: Positive,
    dim: Dimension,
    lambda: Positive,
    rounds: Rounds,
}

impl Default for Jda {
    fn default() -> Self {
        Self {
            kernel: KernelType::Linear,
            gamma: Positive(1.0),
            dim: Count(100),
            lambda: Positive(1.0),
            rounds: Count(10),
        }
    }
}

impl SolverMethod for Jda {
    const NAME: &'static str = "jda";
    const SUMMARY: &'static str = "also aligns each class, by pseudo-labels";

    fn create_solver(&self) -> Solver {
        Solver {
            round_count: self.rounds.0,
            mu: Some(BalanceFactor::Fixed(0.5)),
            unit_embedding: true,
            ..Solver::create_marginal(
                KernelKey::new(self.kernel, self.gamma.0),
                self.dim.0,
                self.lambda.0,
            )
        }
    }
}
