//! The nearest source neighbour, with no adaptation.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    cost_estimate::{CostEstimate, ProblemShape},
    fit_result::FitResult,
    method::ShallowMethod,
    problem::AdaptationProblem,
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NearestNeighbor {}

impl ShallowMethod for NearestNeighbor {
    const NAME: &'static str = "nn";
    const SUMMARY: &'static str = "the nearest source neighbour, with no adaptation";

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult> {
        Ok(FitResult::from_linear_map(problem, None))
    }

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate {
        CostEstimate::for_neighbor_search(shape, shape.feature_dim as f64)
    }
}
