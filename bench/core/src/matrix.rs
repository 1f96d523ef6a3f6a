//! Column operations on matrices that hold one sample per column.

use faer::{Col, Mat, MatRef};

/// Scales each column to unit L2 norm. A zero column is left unchanged.
pub fn normalize_columns(mut matrix: Mat<f64>) -> Mat<f64> {
    for column in matrix.col_iter_mut() {
        let norm = column.norm_l2();
        if norm > 0.0 {
            for value in column.iter_mut() {
                *value /= norm;
            }
        }
    }
    matrix
}

pub fn compute_mean_column(matrix: MatRef<f64>) -> Col<f64> {
    let mut sum = Col::zeros(matrix.nrows());
    for column in matrix.col_iter() {
        sum += column;
    }
    sum / matrix.ncols() as f64
}

/// Subtracts the mean column from each column.
pub fn center_columns(mut matrix: Mat<f64>) -> Mat<f64> {
    let mean = compute_mean_column(matrix.as_ref());
    for mut column in matrix.col_iter_mut() {
        column -= &mean;
    }
    matrix
}

pub fn select_columns(matrix: MatRef<f64>, column_indices: &[usize]) -> Mat<f64> {
    let mut selected = Mat::zeros(matrix.nrows(), column_indices.len());
    for (mut column, &index) in selected.col_iter_mut().zip(column_indices) {
        column.copy_from(matrix.col(index));
    }
    selected
}

/// Concatenates one or more matrices with equal row counts.
pub fn concatenate_columns<'a>(matrices: impl IntoIterator<Item = MatRef<'a, f64>>) -> Mat<f64> {
    let matrices: Vec<MatRef<f64>> = matrices.into_iter().collect();
    let column_count = matrices.iter().map(MatRef::ncols).sum();
    let mut result = Mat::zeros(matrices[0].nrows(), column_count);
    let input_columns = matrices.iter().flat_map(|matrix| matrix.col_iter());
    for (mut column, input_column) in result.col_iter_mut().zip(input_columns) {
        column.copy_from(input_column);
    }
    result
}

/// Returns the row index of each column's maximum, and the first such index on a tie.
pub fn argmax_columns(scores: &Mat<f64>) -> Vec<usize> {
    let find_argmax = |column: usize| {
        (0..scores.nrows()).min_by(|&a, &b| scores[(b, column)].total_cmp(&scores[(a, column)]))
    };
    (0..scores.ncols()).filter_map(find_argmax).collect()
}
