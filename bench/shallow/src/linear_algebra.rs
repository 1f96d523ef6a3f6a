//! Symmetric matrix products, and the thread count of all matrix operations.

use faer::{
    Accum, Mat, MatMut, MatRef, Par, get_global_parallelism,
    linalg::matmul::triangular::{self, BlockStructure},
};

/// Adds `weight · F Fᵀ` to the lower triangle of `sum`, at half the cost of the full product.
pub fn add_gram_matrix(sum: MatMut<f64>, factor: MatRef<f64>, weight: f64) {
    let lower = BlockStructure::TriangularLower;
    let full = BlockStructure::Rectangular;
    triangular::matmul(
        sum,
        lower,
        Accum::Add,
        factor,
        full,
        factor.transpose(),
        full,
        weight,
        get_global_parallelism(),
    );
}

/// Returns the lower triangle of `F Fᵀ`.
pub fn compute_gram_matrix(factor: MatRef<f64>) -> Mat<f64> {
    let mut sum = Mat::zeros(factor.nrows(), factor.nrows());
    add_gram_matrix(sum.as_mut(), factor, 1.0);
    sum
}

/// Copies the lower triangle to the upper triangle.
pub fn mirror_lower_triangle(mut lower: Mat<f64>) -> Mat<f64> {
    // The matrix is processed in strips, so that the rows being written stay in the cache.
    const STRIP_WIDTH: usize = 32;
    let size = lower.nrows();
    for start in (0..size).step_by(STRIP_WIDTH) {
        for column in start..size {
            for row in start..column.min(start + STRIP_WIDTH) {
                lower[(row, column)] = lower[(column, row)];
            }
        }
    }
    lower
}

/// Returns `exp(−γ‖x − x′‖²)` for all pairs of samples.
pub fn compute_gaussian_kernel(samples: MatRef<f64>, gamma: f64) -> Mat<f64> {
    let mut kernel = compute_gram_matrix(samples.transpose());
    let squared_norms: Vec<f64> = kernel.diagonal().column_vector().iter().copied().collect();
    for column in 0..squared_norms.len() {
        for (value, squared_norm) in
            kernel.col_as_slice_mut(column)[column..].iter_mut().zip(&squared_norms[column..])
        {
            *value =
                (-gamma * (squared_norm + squared_norms[column] - 2.0 * *value).max(0.0)).exp();
        }
    }
    mirror_lower_triangle(kernel)
}

/// Sets the thread count of each matrix operation. Results depend on it bitwise.
pub fn set_matrix_thread_count(thread_count: usize) {
    faer::set_global_parallelism(if thread_count > 1 {
        Par::rayon(thread_count)
    } else {
        Par::Seq
    });
}

/// Adds `value` to each diagonal entry.
pub(crate) fn add_to_diagonal(matrix: &mut Mat<f64>, value: f64) {
    for entry in matrix.diagonal_mut().column_vector_mut().iter_mut() {
        *entry += value;
    }
}
