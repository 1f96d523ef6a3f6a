//! The nearest neighbour under the geodesic flow kernel (Gong et al., CVPR 2012), which averages
//! all subspaces on the way from the source's `dim` principal directions to the target's.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_config::number::{Count, Dimension};

use crate::{
    cost_estimate::{CostEstimate, ProblemShape},
    fit_result::FitResult,
    geodesic::compute_geodesic_flow,
    method::ShallowMethod,
    problem::AdaptationProblem,
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gfk {
    dim: Dimension,
}

impl Default for Gfk {
    fn default() -> Self {
        Self { dim: Count(20) }
    }
}

impl ShallowMethod for Gfk {
    const NAME: &'static str = "gfk";
    const SUMMARY: &'static str = "the geodesic flow between the domains' principal subspaces";

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        Ok(FitResult::from_linear_map(
            problem,
            Some(compute_geodesic_flow(problem, self.dim.0)?.as_ref()),
        ))
    }

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        CostEstimate::for_principal_directions(shape, 2 * self.dim.0)
    }
}
