//! A preprocessing step with its fitted statistics.

use anyhow::{Result, bail};
use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use shiftbench_config::PreprocessingStep;
use shiftbench_core::{compute_mean_column, normalize_columns};

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum FittedPreprocessing {
    UnitLength,
    SumToOne,
    /// (x − mean) · gain.
    ZScore {
        mean: Vec<f64>,
        gain: Vec<f64>,
    },
}

impl FittedPreprocessing {
    pub fn fit(step: PreprocessingStep, samples: MatRef<f64>) -> Self {
        match step {
            PreprocessingStep::UnitLength => Self::UnitLength,
            PreprocessingStep::SumToOne => Self::SumToOne,
            PreprocessingStep::ZScore => fit_z_score(samples),
        }
    }

    pub fn step(&self) -> PreprocessingStep {
        match self {
            Self::UnitLength => PreprocessingStep::UnitLength,
            Self::SumToOne => PreprocessingStep::SumToOne,
            Self::ZScore { .. } => PreprocessingStep::ZScore,
        }
    }

    /// Transforms `samples`. `get_row_index` maps a column to its row in the file, for error messages.
    pub fn apply(
        &self,
        mut samples: Mat<f64>,
        get_row_index: impl Fn(usize) -> usize,
    ) -> Result<Mat<f64>> {
        match self {
            Self::UnitLength => return Ok(normalize_columns(samples)),
            Self::SumToOne => {
                for (column, sample) in samples.col_iter_mut().enumerate() {
                    // An empty histogram stays empty.
                    let sum = sample.sum();
                    if sum > 0.0 {
                        for value in sample.iter_mut() {
                            *value /= sum;
                        }
                    } else if sample.norm_max() > 0.0 {
                        bail!(
                            "sum-to-one needs a positive sum, and sample {} has {sum}",
                            get_row_index(column) + 1
                        );
                    }
                }
            }
            Self::ZScore { mean, gain } => {
                for sample in samples.col_iter_mut() {
                    let features = sample.iter_mut().zip(mean).zip(gain);
                    for ((value, mean), gain) in features {
                        *value = (*value - mean) * gain;
                    }
                }
            }
        }
        Ok(samples)
    }
}

/// Uses the population standard deviation. A constant feature becomes zero.
fn fit_z_score(samples: MatRef<f64>) -> FittedPreprocessing {
    let mean: Vec<f64> = compute_mean_column(samples).iter().copied().collect();
    let mut sums_of_squares = vec![0.0; samples.nrows()];
    for sample in samples.col_iter() {
        let features = sums_of_squares.iter_mut().zip(sample.iter()).zip(&mean);
        for ((sum, value), mean) in features {
            *sum += (value - mean) * (value - mean);
        }
    }
    let sample_count = samples.ncols() as f64;
    // Centering a constant feature leaves rounding error, which must not be scaled to unit variance.
    let compute_gain = |(sum_of_squares, first): (&f64, &f64)| {
        let deviation = (sum_of_squares / sample_count).sqrt();
        if deviation > sample_count * f64::EPSILON * first.abs() { deviation.recip() } else { 0.0 }
    };
    FittedPreprocessing::ZScore {
        gain: sums_of_squares.iter().zip(samples.col(0).iter()).map(compute_gain).collect(),
        mean,
    }
}
