//! A fitted shallow model: a sequence of steps from samples to logits.

use anyhow::{Result, ensure};
use faer::Mat;
use serde::{Deserialize, Serialize};
use shiftbench_core::{argmax_columns, normalize_columns, select_columns};

use crate::neighbors::{
    compute_mean_nearest_distance, compute_squared_norms, find_nearest_neighbors,
};

/// `M` is a matrix, or the name of its tensor in an exported model.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "kebab-case")]
pub enum ModelStep<M = Mat<f64>> {
    UnitLength,
    Linear {
        matrix: M,
    },
    /// exp(−γ‖x − c‖²) for each center c.
    Gaussian {
        #[serde(rename = "centres")]
        centers: M,
        gamma: f64,
    },
    /// For each class, the negative squared distance to its nearest sample, divided by `scale`.
    Nearest {
        samples: M,
        labels: Vec<usize>,
        scale: f64,
    },
}

impl<M> ModelStep<M> {
    /// Converts the step's matrix with `convert`.
    pub fn try_map<N>(&self, mut convert: impl FnMut(&M) -> Result<N>) -> Result<ModelStep<N>> {
        Ok(match self {
            Self::UnitLength => ModelStep::UnitLength,
            Self::Linear { matrix } => ModelStep::Linear { matrix: convert(matrix)? },
            Self::Gaussian { centers, gamma } => {
                ModelStep::Gaussian { centers: convert(centers)?, gamma: *gamma }
            }
            Self::Nearest { samples, labels, scale } => ModelStep::Nearest {
                samples: convert(samples)?,
                labels: labels.clone(),
                scale: *scale,
            },
        })
    }
}

pub struct ShallowModel {
    pub steps: Vec<ModelStep>,
}

impl ShallowModel {
    /// Returns the predicted class of each column of `values`, and the logits.
    pub fn predict(&self, mut values: Mat<f64>) -> Result<(Vec<usize>, Mat<f64>)> {
        for step in &self.steps {
            let input_dim = match step {
                ModelStep::UnitLength => values.nrows(),
                ModelStep::Linear { matrix } => matrix.ncols(),
                ModelStep::Gaussian { centers, .. } => centers.nrows(),
                ModelStep::Nearest { samples, .. } => samples.nrows(),
            };
            ensure!(
                input_dim == values.nrows(),
                "the model is corrupt: a step takes {input_dim} values and gets {}",
                values.nrows()
            );
            values = match step {
                ModelStep::UnitLength => normalize_columns(values),
                ModelStep::Linear { matrix } => matrix * values,
                ModelStep::Gaussian { centers, gamma } => {
                    compute_gaussian_features(centers, &values, *gamma)
                }
                ModelStep::Nearest { samples, labels, scale } => {
                    let neighbors =
                        find_nearest_neighbors(samples.as_ref(), labels, values.as_ref());
                    return Ok((neighbors.labels, neighbors.distances / -scale));
                }
            };
        }
        Ok((argmax_columns(&values), values))
    }

    /// Recomputes `scale` from the distances between two halves of the sources. A model whose target
    /// was its sources found each sample at distance 0, which would make every prediction certain.
    pub fn recalibrate_on_sources(&mut self) {
        let Some(ModelStep::Nearest { samples, scale, .. }) = self.steps.last_mut() else { return };
        let select_half = |first_index: usize| {
            let indices: Vec<usize> = (first_index..samples.ncols()).step_by(2).collect();
            select_columns(samples.as_ref(), &indices)
        };
        let references = select_half(0);
        let queries = select_half(1);
        let neighbors = find_nearest_neighbors(
            references.as_ref(),
            &vec![0; references.ncols()],
            queries.as_ref(),
        );
        *scale = compute_mean_nearest_distance(&neighbors.distances);
    }
}

fn compute_gaussian_features(centers: &Mat<f64>, samples: &Mat<f64>, gamma: f64) -> Mat<f64> {
    let center_norms = compute_squared_norms(centers.as_ref());
    let sample_norms = compute_squared_norms(samples.as_ref());
    let products = centers.transpose() * samples;
    Mat::from_fn(centers.ncols(), samples.ncols(), |center, sample| {
        let squared_distance =
            center_norms[center] + sample_norms[sample] - 2.0 * products[(center, sample)];
        (-gamma * squared_distance.max(0.0)).exp()
    })
}
