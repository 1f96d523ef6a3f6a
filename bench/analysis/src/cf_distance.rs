//! The distance between the characteristic functions of two samples, with a permutation test.

use faer::{Col, Mat, MatRef};
use rand::{RngExt, seq::SliceRandom};
use rand_distr::StandardNormal;
use shiftbench_core::{RngStream, center_columns, concatenate_columns};

pub const CF_FREQUENCY_COUNT: usize = 512;
pub const CF_PERMUTATION_COUNT: usize = 999;

#[derive(Clone, Copy, Debug)]
pub struct CfDistance {
    /// The unbiased mean of |φ_a(w) − φ_b(w)|², so about 0 without a shift.
    pub distance: f64,
    /// The fraction of permutations, including the identity, whose distance is at least as large.
    pub p_value: f64,
}

/// `a` and `b` each have two or more columns. They are jointly centered and scaled to a mean squared
/// norm of 1, so that the distance is dimensionless and still detects a change of scale.
pub fn compute_cf_distance(a: MatRef<f64>, b: MatRef<f64>, seed: u64) -> CfDistance {
    let pooled = center_columns(concatenate_columns([a, b]));
    let sample_count = pooled.ncols();
    let scale =
        (sample_count as f64 / pooled.squared_norm_l2().max(f64::MIN_POSITIVE)).sqrt().min(1e150);
    let mut rng = RngStream::Method.create_rng(seed, 0, "gap");
    let frequencies = Mat::from_fn(CF_FREQUENCY_COUNT, pooled.nrows(), |_, _| {
        scale * rng.sample::<f64, _>(StandardNormal)
    });
    let phases = frequencies * pooled;
    let fourier_features = Mat::from_fn(2 * CF_FREQUENCY_COUNT, sample_count, |row, sample| {
        let phase = phases[(row / 2, sample)];
        if row % 2 == 0 { phase.cos() } else { phase.sin() }
    });

    let sizes = [a.ncols(), b.ncols()].map(|size| size as f64);
    let mut weights =
        [vec![sizes[0].recip(); a.ncols()], vec![-sizes[1].recip(); b.ncols()]].concat();
    let mut weight_columns = Mat::zeros(sample_count, CF_PERMUTATION_COUNT + 1);
    for permutation in 0..=CF_PERMUTATION_COUNT {
        weight_columns.col_as_slice_mut(permutation).copy_from_slice(&weights);
        weights.shuffle(&mut rng);
    }
    let distances: Vec<f64> = (&fourier_features * weight_columns)
        .col_iter()
        .map(|difference| difference.squared_norm_l2() / CF_FREQUENCY_COUNT as f64)
        .collect();
    // Equivalent permutations differ by rounding, and must count as ties.
    let extreme_count = distances
        .iter()
        .filter(|&&distance| distance >= distances[0] * (1.0 - 1e-9) - 1e-20)
        .count();

    let estimate_bias = |first: usize, size: usize| {
        let mean =
            fourier_features.subcols(first, size) * Col::<f64>::full(size, (size as f64).recip());
        (1.0 - mean.squared_norm_l2() / CF_FREQUENCY_COUNT as f64) / (size - 1) as f64
    };
    CfDistance {
        distance: distances[0] - estimate_bias(0, a.ncols()) - estimate_bias(a.ncols(), b.ncols()),
        p_value: extreme_count as f64 / distances.len() as f64,
    }
}
