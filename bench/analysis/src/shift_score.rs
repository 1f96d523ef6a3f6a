//! The distance of one sample from everything that a model was trained on.
//!
//! The distance of features z is the minimum, over the training domains d, of the mean over j of
//! |exp(i·w_jᵀz) − φ_d(w_j)|². The score is its percentile among held-out source samples.

use std::f64::consts::TAU;

use faer::{Mat, MatRef};
use rand::Rng;
use serde::{Deserialize, Serialize};
use shiftbench_config::PreprocessingStep;
use shiftbench_core::{RngStream, compute_mean_column, concatenate_columns, normalize_columns};
use shiftbench_data::FittedPreprocessing;

const FREQUENCY_COUNT: usize = 2048;

/// Standard normal frequencies, one per row. Exported models do not store them, so the sampling
/// procedure must never change.
pub struct ShiftFrequencies(Mat<f64>);

impl ShiftFrequencies {
    pub fn new(feature_dim: usize) -> Self {
        let mut rng = RngStream::Method.create_rng(0, 0, "shift score");
        let mut sample_uniform = || (f64::from(rng.next_u32()) + 0.5) / (1u64 << 32) as f64;
        let mut sample_normal =
            || (-2.0 * libm::log(sample_uniform())).sqrt() * libm::cos(TAU * sample_uniform());
        let values: Vec<f64> =
            (0..FREQUENCY_COUNT * feature_dim).map(|_| sample_normal()).collect();
        Self(MatRef::from_row_major_slice(&values, FREQUENCY_COUNT, feature_dim).to_owned())
    }

    /// Returns each sample's exp(i·wᵀz), with the cosines above the sines.
    fn compute_fourier_features(&self, features: Mat<f64>) -> Mat<f64> {
        let phases = &self.0 * features;
        let mut fourier_features = Mat::zeros(2 * FREQUENCY_COUNT, phases.ncols());
        for sample in 0..phases.ncols() {
            let (cosines, sines) =
                fourier_features.col_as_slice_mut(sample).split_at_mut(FREQUENCY_COUNT);
            for ((cosine, sine), phase) in
                cosines.iter_mut().zip(sines).zip(phases.col_as_slice(sample))
            {
                (*sine, *cosine) = phase.sin_cos();
            }
        }
        fourier_features
    }
}

#[derive(Serialize, Deserialize)]
pub struct ShiftScore {
    /// The transformation from features to z.
    scaling: FittedPreprocessing,
    /// The standard deviation of the frequencies.
    scale: f64,
    /// Each training domain's φ.
    characteristic: Vec<Vec<f32>>,
    /// The distances of the held-out samples, in ascending order.
    held_out: Vec<f32>,
}

impl Default for ShiftScore {
    fn default() -> Self {
        Self {
            scaling: FittedPreprocessing::UnitLength,
            scale: 1.0,
            characteristic: Vec::new(),
            held_out: Vec::new(),
        }
    }
}

impl ShiftScore {
    /// Calibrates the score on each domain's training features and on held-out features. A network's
    /// features are scaled to unit length, as in CFL. That would hide a change of scale or offset in a
    /// table, so a table's features are standardized by the sources to a mean squared norm of 1.
    pub fn new(training: Vec<Mat<f64>>, held_out: Mat<f64>, is_table: bool) -> Self {
        let mut score = Self::default();
        let frequencies = ShiftFrequencies::new(held_out.nrows());
        if is_table {
            let pooled = concatenate_columns(training.iter().map(Mat::as_ref));
            score.scaling = FittedPreprocessing::fit(PreprocessingStep::ZScore, pooled.as_ref());
            if let FittedPreprocessing::ZScore { gain, .. } = &mut score.scaling {
                for gain in gain.iter_mut() {
                    *gain /= (pooled.nrows() as f64).sqrt();
                }
            }
        } else {
            score.scale =
                (2.0 / compute_median_neighbor_distance(&training, &held_out)).clamp(1.0, 8.0);
        }
        let compute_characteristic = |features| {
            compute_mean_column(score.compute_fourier_features(&frequencies, features).as_ref())
                .iter()
                .map(|&mean| mean as f32)
                .collect()
        };
        score.characteristic = training.into_iter().map(compute_characteristic).collect();
        score.held_out = score.compute_distances(&frequencies, held_out);
        score.held_out.sort_by(f32::total_cmp);
        score
    }

    /// Returns each sample's score from 0 to 100. Ties count half, so the mean over a set, divided by
    /// 100, is the area under the ROC curve of that set against the held-out samples.
    pub fn compute_percentiles(
        &self,
        frequencies: &ShiftFrequencies,
        features: Mat<f64>,
    ) -> Vec<f64> {
        let compute_percentile = |distance: f32| {
            let smaller_count = self.held_out.partition_point(|&other| other < distance);
            let smaller_or_equal_count = self.held_out.partition_point(|&other| other <= distance);
            50.0 * (smaller_count + smaller_or_equal_count) as f64 / self.held_out.len() as f64
        };
        self.compute_distances(frequencies, features).into_iter().map(compute_percentile).collect()
    }

    fn compute_fourier_features(
        &self,
        frequencies: &ShiftFrequencies,
        features: Mat<f64>,
    ) -> Mat<f64> {
        frequencies.compute_fourier_features(
            self.scaling.apply(features, |column| column).expect("neither scaling can fail")
                * self.scale,
        )
    }

    fn compute_distances(&self, frequencies: &ShiftFrequencies, features: Mat<f64>) -> Vec<f32> {
        let fourier_features = self.compute_fourier_features(frequencies, features);
        let find_min_distance = |sample: usize| {
            let compute_distance = |domain: &Vec<f32>| {
                let pairs = fourier_features.col_as_slice(sample).iter().zip(domain);
                pairs.map(|(value, &mean)| (value - f64::from(mean)).powi(2)).sum::<f64>()
            };
            (self.characteristic.iter().map(compute_distance).fold(f64::INFINITY, f64::min)
                / FREQUENCY_COUNT as f64) as f32
        };
        (0..fourier_features.ncols()).map(find_min_distance).collect()
    }
}

/// Returns the median distance from a held-out sample to its nearest training sample, at unit
/// length. Frequencies that cannot resolve it would measure only the distance from a domain's
/// mean, and a network maps unfamiliar inputs close to that mean.
fn compute_median_neighbor_distance(training: &[Mat<f64>], held_out: &Mat<f64>) -> f64 {
    let held_out = normalize_columns(held_out.clone());
    let mut cosines = vec![-1.0f64; held_out.ncols()];
    for domain in training {
        let products = normalize_columns(domain.clone()).transpose() * &held_out;
        for (cosine, sample) in cosines.iter_mut().zip(products.col_iter()) {
            *cosine = cosine.max(sample.max().unwrap_or(-1.0));
        }
    }
    cosines.sort_by(f64::total_cmp);
    (2.0 - 2.0 * cosines[cosines.len() / 2]).max(0.0).sqrt()
}
