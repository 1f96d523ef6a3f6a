//! Summary statistics of lists of numbers.

use serde::{Deserialize, Serialize};

/// Returns the arithmetic mean, or NaN if `values` is empty.
pub fn compute_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value;
        count += 1.0;
    }
    sum / count
}

/// Returns the minimum and the maximum, or `None` if `values` is empty.
pub fn find_min_max(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let mut values = values.into_iter();
    let first = values.next()?;
    Some(values.fold([first, first], |[min, max], value| [min.min(value), max.max(value)]))
}

/// Iterates over the index pairs `(i, j)` with `i < j < count`, ordered by `j` and then by `i`.
pub fn list_index_pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..count).flat_map(|second| (0..second).map(move |first| (first, second)))
}

/// Returns the permutation that undoes `permutation`.
pub fn invert_permutation(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (position, &index) in permutation.iter().enumerate() {
        inverse[index] = position;
    }
    inverse
}

/// The L2 norms of the classifier's input features in evaluation mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureNorms {
    pub source: QuantileSummary,
    pub target: QuantileSummary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuantileSummary {
    pub mean: f32,
    /// Eleven values, from the minimum to the maximum.
    pub deciles: Vec<f32>,
}

impl QuantileSummary {
    pub fn new(mut values: Vec<f32>) -> Self {
        values.sort_by(f32::total_cmp);
        let mean = compute_mean(values.iter().copied().map(f64::from)) as f32;
        let deciles = (0..=10).map(|decile| values[(values.len() - 1) * decile / 10]).collect();
        Self { mean, deciles }
    }
}
