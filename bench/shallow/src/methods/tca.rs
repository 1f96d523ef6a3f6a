//! Transfer component analysis (Pan et al., IEEE TNN 2011).
//!
//! One round with M = e₀e₀ᵀ and G = I, where e₀ is 1/n_s on the source and −1/n_t on the target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension, Positive};

use crate::{
    kernel::{KernelKey, KernelType},
    solver::{Solver, SolverMethod},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tca {
    kernel: KernelType,
    /// The RBF kernel's γ.
    gamma: Positive,
    dim: Dimension,
    lambda: Positive,
}

impl Default for Tca {
    fn default() -> Self {
        Self {
            kernel: KernelType::Linear,
            gamma: Positive(1.0),
            dim: Count(20),
            lambda: Positive(1.0),
        }
    }
}

impl SolverMethod for Tca {
    const NAME: &'static str = "tca";
    const SUMMARY: &'static str = "components of high variance in which the domains' means agree";

    fn create_solver(&self) -> Solver {
        Solver::create_marginal(
            KernelKey::new(self.kernel, self.gamma.0),
            self.dim.0,
            self.lambda.0,
        )
    }
}
