//! A one-dimensional view that is spread out, symmetric and flat.
//!
//! It is the unit vector p for which y = pᵀx minimises a/std(y) + b·skewness(y)² + c·kurtosis(y),
//! with population moments and the raw kurtosis (3 for a normal, 1.8 for a uniform). Kurtosis is
//! lowest for two equal clumps, so the view also finds two-domain structure.

use anyhow::{Result, ensure};
use faer::{Col, ColRef, MatRef};
use shiftbench_core::center_columns;

use crate::principal_components::compute_principal_directions;

const MAX_STEP_COUNT: usize = 500;

/// The coefficients a, b and c of the objective.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionWeights {
    pub spread: f64,
    pub skewness: f64,
    pub kurtosis: f64,
}

impl Default for ProjectionWeights {
    fn default() -> Self {
        Self { spread: 1.0, skewness: 1.0, kurtosis: 1.0 }
    }
}

/// The moments of the samples along one direction.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionMoments {
    pub deviation: f64,
    pub skewness: f64,
    pub kurtosis: f64,
}

/// Returns the direction of largest variance, which is the starting point of the search.
pub fn compute_first_principal_component(samples: MatRef<f64>) -> Result<Col<f64>> {
    Ok(compute_principal_directions(samples.to_owned(), 1)?.col(0).to_owned())
}

/// Finds a local minimum by gradient descent on the unit sphere with a backtracking line search.
pub fn find_skewness_kurtosis_projection(
    samples: MatRef<f64>,
    weights: ProjectionWeights,
) -> Result<Col<f64>> {
    let are_weights_valid = [weights.spread, weights.skewness, weights.kurtosis]
        .iter()
        .all(|weight| weight.is_finite() && *weight >= 0.0);
    ensure!(are_weights_valid, "the projection's weights must be 0 or more");
    // Without centering, the gradient would lose precision far from the origin.
    let samples = center_columns(samples.to_owned());
    let mut direction = compute_first_principal_component(samples.as_ref())?;
    let (mut value, mut gradient) =
        compute_projection_objective(samples.as_ref(), direction.as_ref(), weights);
    let mut step_size = 0.1;
    for _ in 0..MAX_STEP_COUNT {
        let descent_direction = &direction * (direction.transpose() * &gradient) - &gradient;
        let slope = descent_direction.norm_l2();
        if step_size < 1e-9 || slope <= 1e-9 * value {
            break;
        }
        let candidate = &direction + descent_direction * (step_size / slope);
        let candidate = &candidate / candidate.norm_l2();
        let (new_value, new_gradient) =
            compute_projection_objective(samples.as_ref(), candidate.as_ref(), weights);
        if new_value < value - 1e-4 * step_size * slope {
            direction = candidate;
            value = new_value;
            gradient = new_gradient;
            step_size = (step_size * 1.5).min(1.0);
        } else {
            step_size /= 2.0;
        }
    }
    Ok(direction)
}

pub fn compute_projection_moments(
    samples: MatRef<f64>,
    direction: ColRef<f64>,
) -> ProjectionMoments {
    compute_standard_scores(samples, direction).1
}

/// Returns the objective at `direction`, and its gradient.
pub fn compute_projection_objective(
    samples: MatRef<f64>,
    direction: ColRef<f64>,
    weights: ProjectionWeights,
) -> (f64, Col<f64>) {
    let (scores, ProjectionMoments { deviation, skewness, kurtosis }) =
        compute_standard_scores(samples, direction);
    let value = weights.spread / deviation
        + weights.skewness * skewness * skewness
        + weights.kurtosis * kurtosis;
    // The derivative with respect to each sample's y, in terms of its standard score z.
    let sample_gradients = scores.map(|&z| {
        let spread = -z / deviation;
        let skewness_term = 6.0 * skewness * (z * z - 1.0 - skewness * z);
        let kurtosis_term = 4.0 * (z * z * z - skewness - kurtosis * z);
        (weights.spread * spread
            + weights.skewness * skewness_term
            + weights.kurtosis * kurtosis_term)
            / (deviation * scores.nrows() as f64)
    });
    (value, samples * sample_gradients)
}

fn compute_standard_scores(
    samples: MatRef<f64>,
    direction: ColRef<f64>,
) -> (Col<f64>, ProjectionMoments) {
    let values = samples.transpose() * direction;
    let compute_raw_moment = |values: &Col<f64>, power: i32| {
        values.iter().map(|value| value.powi(power)).sum::<f64>() / values.nrows() as f64
    };
    let mean = compute_raw_moment(&values, 1);
    let centered = values.map(|value| value - mean);
    let deviation = compute_raw_moment(&centered, 2).sqrt();
    let scores = centered / deviation;
    let moments = ProjectionMoments {
        deviation,
        skewness: compute_raw_moment(&scores, 3),
        kurtosis: compute_raw_moment(&scores, 4),
    };
    (scores, moments)
}
