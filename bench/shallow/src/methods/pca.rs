//! Principal components of both domains together, not whitened, then the nearest neighbour.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension};

use crate::{
    cost_estimate::{CostEstimate, ProblemShape},
    fit_result::FitResult,
    method::ShallowMethod,
    principal_components::compute_principal_directions,
    problem::AdaptationProblem,
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pca {
    dim: Dimension,
}

impl Default for Pca {
    fn default() -> Self {
        Self { dim: Count(100) }
    }
}

impl ShallowMethod for Pca {
    const NAME: &'static str = "pca";
    const SUMMARY: &'static str = "the principal components of both domains together";

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        let stack = problem.stack;
        let dim = self.dim.0;
        let directions = stack.get_or_compute((Self::NAME, dim), || {
            compute_principal_directions(stack.concatenate_samples(), dim)
        })?;
        Ok(FitResult::from_linear_map(problem, Some(directions.transpose())))
    }

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        CostEstimate::for_principal_directions(shape, self.dim.0)
    }
}
