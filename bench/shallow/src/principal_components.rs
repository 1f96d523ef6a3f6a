//! Principal component analysis.

use anyhow::{Result, ensure};
use faer::Mat;
use shiftbench_core::{center_columns, normalize_columns};

use crate::{eigen::compute_largest_eigenpairs, linear_algebra::compute_gram_matrix};

/// Returns the `count` directions of largest variance, as orthonormal columns.
pub fn compute_principal_directions(samples: Mat<f64>, count: usize) -> Result<Mat<f64>> {
    let samples = center_columns(samples);
    // The smaller of the two Gram matrices is decomposed.
    let directions = if samples.nrows() <= samples.ncols() {
        compute_largest_eigenpairs(compute_gram_matrix(samples.as_ref()), count)?.vectors
    } else {
        let eigenpairs =
            compute_largest_eigenpairs(compute_gram_matrix(samples.transpose()), count)?;
        normalize_columns(&samples * eigenpairs.vectors)
    };
    ensure!(directions.is_all_finite(), "the principal directions are not finite");
    Ok(directions)
}
