//! μ, the weight of the class terms against the marginal one, and its estimate without target labels.
//!
//! `auto` is d_c / (d_c + d_m), from the A-distances 2(1 − 2·error) of a linear classifier that
//! tells source from target: d_m over all samples, and d_c the mean over the classes, by pseudo-label.

use anyhow::Result;
use faer::{Col, Mat, MatRef, Side, linalg::solvers::Solve};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use shiftbench_config::{impl_json_schema, number::Probability};
use shiftbench_core::{compute_mean, compute_mean_column, concatenate_columns, select_columns};

use crate::{
    linear_algebra::{add_to_diagonal, compute_gram_matrix},
    problem::AdaptationProblem,
};

#[derive(Clone, Copy)]
pub enum BalanceFactor {
    Fixed(f64),
    Auto,
}

impl_json_schema!(BalanceFactor, {
    "anyOf": [{ "type": "number", "minimum": 0, "maximum": 1 }, { "const": "auto" }]
});

impl Serialize for BalanceFactor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed(mu) => mu.serialize(serializer),
            Self::Auto => "auto".serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for BalanceFactor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        match Probability::deserialize(&value) {
            Ok(mu) => Ok(Self::Fixed(mu.0)),
            Err(_) if value == "auto" => Ok(Self::Auto),
            Err(_) => Err(de::Error::custom(format!(
                "expected a number from 0 to 1 or \"auto\", found {value}"
            ))),
        }
    }
}

/// Computes μ for each round.
pub enum BalanceEstimator<'a> {
    Fixed(f64),
    Estimated { problem: &'a AdaptationProblem<'a>, samples: Mat<f64>, marginal_distance: f64 },
}

impl<'a> BalanceEstimator<'a> {
    /// `create_samples` is called only if `mu` is estimated.
    pub fn new(
        mu: BalanceFactor,
        problem: &'a AdaptationProblem<'a>,
        create_samples: impl FnOnce() -> Mat<f64>,
    ) -> Self {
        match mu {
            BalanceFactor::Fixed(mu) => Self::Fixed(mu),
            BalanceFactor::Auto => {
                let samples = create_samples();
                let domain_columns =
                    [problem.source_columns.clone(), problem.target_columns.clone()];
                let marginal_distance =
                    estimate_a_distance(samples.as_ref(), domain_columns).unwrap_or(0.0);
                Self::Estimated { problem, samples, marginal_distance }
            }
        }
    }

    pub fn compute_mu(&self, pseudo_labels: &[usize]) -> f64 {
        let (problem, samples, marginal_distance) = match self {
            Self::Fixed(mu) => return *mu,
            Self::Estimated { problem, samples, marginal_distance } => {
                (problem, samples, marginal_distance)
            }
        };
        let mut class_distances = Vec::new();
        for class in 0..problem.class_count {
            let class_columns = [
                select_class(&problem.source_columns, &problem.source_labels, class),
                select_class(&problem.target_columns, pseudo_labels, class),
            ];
            class_distances.extend(estimate_a_distance(samples.as_ref(), class_columns));
        }
        let conditional_distance = compute_mean(class_distances);
        let mu = conditional_distance / (conditional_distance + marginal_distance);
        // If no class can be measured, or there is no shift, both terms get the same weight.
        if mu.is_finite() { mu } else { 0.5 }
    }
}

fn select_class(columns: &[usize], labels: &[usize], class: usize) -> Vec<usize> {
    columns
        .iter()
        .zip(labels)
        .filter(|(_, label)| **label == class)
        .map(|(column, _)| *column)
        .collect()
}

/// Estimates the A-distance by two-fold cross-validation, because a classifier with many features
/// has no training error. Returns `None` if a domain has fewer than two samples.
fn estimate_a_distance(samples: MatRef<f64>, mut domain_columns: [Vec<usize>; 2]) -> Option<f64> {
    if domain_columns.iter().any(|columns| columns.len() < 2) {
        return None;
    }
    // The stack is in hash order, so every second sample is a random half.
    for columns in &mut domain_columns {
        columns.sort_unstable();
    }
    let select_fold = |fold: usize| {
        domain_columns.each_ref().map(|columns| {
            let fold_columns: Vec<usize> = columns.iter().skip(fold).step_by(2).copied().collect();
            select_columns(samples, &fold_columns)
        })
    };
    let first_error = compute_ridge_error(select_fold(0), select_fold(1))?;
    let second_error = compute_ridge_error(select_fold(1), select_fold(0))?;
    let error = (first_error + second_error) / 2.0;
    Some((2.0 * (1.0 - 2.0 * error)).max(0.0))
}

/// Fits the targets ±1 by ridge regression with equal weight on both domains, and returns the
/// balanced test error.
fn compute_ridge_error(train: [Mat<f64>; 2], test: [Mat<f64>; 2]) -> Option<f64> {
    const SIGNS: [f64; 2] = [1.0, -1.0];
    let midpoint =
        (compute_mean_column(train[0].as_ref()) + compute_mean_column(train[1].as_ref())) / 2.0;
    let mut x = concatenate_columns(train.iter().map(Mat::as_ref));
    let mut weights = Vec::new();
    let mut targets = Vec::new();
    for (domain, sign) in train.iter().zip(SIGNS) {
        let weight = (domain.ncols() as f64).sqrt().recip();
        weights.resize(weights.len() + domain.ncols(), weight);
        targets.resize(targets.len() + domain.ncols(), sign * weight);
    }
    for (sample, weight) in x.col_iter_mut().zip(weights) {
        for (value, center) in sample.iter_mut().zip(midpoint.iter()) {
            *value = (*value - center) * weight;
        }
    }
    let y = Col::from_fn(targets.len(), |index| targets[index]);

    // The penalty is the mean eigenvalue, so that the scale of the features does not matter.
    let penalty = x.squared_norm_l2() / x.nrows().min(x.ncols()) as f64;
    let factor_regularized_gram = |factor: MatRef<f64>| {
        let mut gram = compute_gram_matrix(factor);
        add_to_diagonal(&mut gram, penalty);
        gram.llt(Side::Lower).ok()
    };
    let direction = if x.nrows() <= x.ncols() {
        factor_regularized_gram(x.as_ref())?.solve(&x * y)
    } else {
        &x * factor_regularized_gram(x.transpose())?.solve(y)
    };
    let threshold = direction.transpose() * midpoint;

    let mut error_sum = 0.0;
    for (domain, sign) in test.iter().zip(SIGNS) {
        let scores = domain.transpose() * &direction;
        let error_count = scores.iter().filter(|&&score| sign * (score - threshold) <= 0.0).count();
        error_sum += error_count as f64 / domain.ncols() as f64;
    }
    Some(error_sum / 2.0)
}
