//! The kernel K and a factor of the scatter B = K H Kᵀ, which depend on no label and no round.

use std::sync::Arc;

use anyhow::Result;
use faer::{Mat, MatRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_core::{MemoCache, center_columns, compute_mean_column, normalize_columns};

use crate::{
    cost_estimate::ProblemShape,
    linear_algebra::{compute_gaussian_kernel, compute_gram_matrix},
    model::ModelStep,
};

/// The definition of K, for samples X of unit length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KernelType {
    /// X itself.
    Primal,
    /// XᵀX.
    Linear,
    /// exp(−γ‖x − x′‖²).
    Rbf,
}

/// A kernel whose rows are samples, as instance weights need.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", try_from = "KernelType")]
#[schemars(!try_from)]
pub enum SampleKernel {
    Linear,
    Rbf,
}

impl TryFrom<KernelType> for SampleKernel {
    type Error = &'static str;

    fn try_from(kernel: KernelType) -> Result<Self, Self::Error> {
        match kernel {
            KernelType::Primal => Err(
                "this method weights samples, and the rows of the primal kernel are features; use \"linear\"",
            ),
            KernelType::Linear => Ok(Self::Linear),
            KernelType::Rbf => Ok(Self::Rbf),
        }
    }
}

impl From<SampleKernel> for KernelType {
    fn from(kernel: SampleKernel) -> Self {
        match kernel {
            SampleKernel::Linear => Self::Linear,
            SampleKernel::Rbf => Self::Rbf,
        }
    }
}

/// A hashable description of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelKey {
    pub kernel: KernelType,
    /// The bits of γ, or 0 for a kernel without it.
    gamma_bits: u64,
}

impl KernelKey {
    pub fn new(kernel: impl Into<KernelType>, gamma: f64) -> Self {
        let kernel = kernel.into();
        Self { kernel, gamma_bits: if kernel == KernelType::Rbf { gamma.to_bits() } else { 0 } }
    }

    /// Returns the row and column counts of [`KernelDecomposition::root`].
    pub fn compute_root_shape(self, shape: ProblemShape) -> [usize; 2] {
        let rank = shape.feature_dim.min(shape.sample_count);
        match self.kernel {
            KernelType::Primal => [rank, shape.feature_dim],
            KernelType::Linear => [rank, shape.sample_count],
            KernelType::Rbf => [shape.sample_count; 2],
        }
    }
}

pub struct KernelDecomposition {
    kernel: KernelType,
    /// K, or X for the linear kernel, whose K is never formed.
    matrix: Mat<f64>,
    /// The step that computes a new sample's column of the RBF kernel.
    gaussian_step: Option<ModelStep>,
    /// F with B = FᵀF. Only the RBF kernel's has more rows than there are features.
    pub root: Mat<f64>,
    /// The lower triangle of F Fᵀ.
    pub gram: Mat<f64>,
    /// The projection of the first round, which all methods have in common. The key is the target's
    /// first column, `dim` and the bits of λ.
    pub first_rounds: MemoCache<(usize, usize, u64), Arc<Mat<f64>>>,
}

impl KernelDecomposition {
    pub fn new(samples: Mat<f64>, KernelKey { kernel, gamma_bits }: KernelKey) -> Self {
        let samples = normalize_columns(samples);
        let gamma = f64::from_bits(gamma_bits);
        let gaussian_step = (kernel == KernelType::Rbf)
            .then(|| ModelStep::Gaussian { centers: samples.clone(), gamma });
        let (matrix, root) = if kernel == KernelType::Rbf {
            let matrix = compute_gaussian_kernel(samples.as_ref(), gamma);
            let root = center_columns(matrix.clone()).transpose().to_owned();
            (matrix, root)
        } else {
            let triangle = compute_scatter_root(samples.as_ref());
            let root = if kernel == KernelType::Linear { triangle * &samples } else { triangle };
            (samples, root)
        };
        Self {
            kernel,
            matrix,
            gaussian_step,
            gram: compute_gram_matrix(root.as_ref()),
            root,
            first_rounds: MemoCache::default(),
        }
    }

    /// Returns K · `factor`.
    pub fn multiply_kernel(&self, factor: MatRef<f64>) -> Mat<f64> {
        let product = &self.matrix * factor;
        if self.kernel == KernelType::Linear { self.matrix.transpose() * product } else { product }
    }

    /// Returns the steps that map a new sample to its column of Z.
    pub fn create_model_steps(&self, projection: MatRef<f64>) -> Vec<ModelStep> {
        let linear_map = if self.kernel == KernelType::Linear {
            &self.matrix * projection
        } else {
            projection.to_owned()
        };
        let linear = ModelStep::Linear { matrix: linear_map.transpose().to_owned() };
        [ModelStep::UnitLength]
            .into_iter()
            .chain(self.gaussian_step.clone())
            .chain([linear])
            .collect()
    }

    /// Returns Z = AᵀK.
    pub fn embed_samples(&self, projection: MatRef<f64>) -> Mat<f64> {
        match self.kernel {
            KernelType::Linear => (&self.matrix * projection).transpose() * &self.matrix,
            _ => projection.transpose() * &self.matrix,
        }
    }
}

/// Returns R with RᵀR = X H Xᵀ. It uses QR, which does not need full rank. The samples are processed
/// in strips, each stacked under the previous R, so that they are never copied all at once.
fn compute_scatter_root(samples: MatRef<f64>) -> Mat<f64> {
    let (feature_dim, sample_count) = samples.shape();
    let mean = compute_mean_column(samples);
    let strip_size = 8192.max(4 * feature_dim);
    let mut root = Mat::zeros(0, feature_dim);
    for start in (0..sample_count).step_by(strip_size) {
        let row_count = root.nrows() + strip_size.min(sample_count - start);
        let stacked = Mat::from_fn(row_count, feature_dim, |row, feature| {
            match row.checked_sub(root.nrows()) {
                Some(sample) => samples[(feature, start + sample)] - mean[feature],
                None => root[(row, feature)],
            }
        });
        root = stacked.qr().thin_R().to_owned();
    }
    root
}
