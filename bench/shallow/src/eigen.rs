//! The few largest eigenpairs of a symmetric, positive semidefinite matrix.

use anyhow::{Result, anyhow, bail, ensure};
use faer::{Mat, MatRef, Side};
use rand::RngExt;
use shiftbench_core::RngStream;

use crate::linear_algebra::{add_gram_matrix, add_to_diagonal, mirror_lower_triangle};

/// An eigenvalue below this fraction of the largest one is rounding error.
const RELATIVE_NOISE_FLOOR: f64 = 1e-14;
/// The maximum residual of an eigenpair, as a fraction of its eigenvalue.
const TOLERANCE: f64 = 1e-9;
/// The number of vectors that are multiplied in one pass over the matrix.
const BLOCK_SIZE: usize = 4;

pub struct Eigenpairs {
    /// In descending order.
    pub values: Vec<f64>,
    pub vectors: Mat<f64>,
}

/// Returns the `count` largest eigenpairs of the matrix whose lower triangle is `lower`. It is an
/// error if `count` exceeds the rank.
pub fn compute_largest_eigenpairs(lower: Mat<f64>, count: usize) -> Result<Eigenpairs> {
    ensure!(
        lower.is_all_finite(),
        "the features are too large to compute with; add a `preprocess` step"
    );
    let matrix = mirror_lower_triangle(lower);
    let pairs = match solve_by_lanczos(matrix.as_ref(), count) {
        Some(pairs) => pairs,
        None => solve_by_decomposition(matrix.as_ref(), count.min(matrix.nrows()))?,
    };
    let rank = pairs
        .values
        .iter()
        .take_while(|&&value| value > RELATIVE_NOISE_FLOOR * pairs.values[0])
        .count();
    if rank < count {
        bail!("dim = {count} is above the rank of the data, which is {rank}; lower `dim`");
    }
    Ok(pairs)
}

fn solve_by_decomposition(matrix: MatRef<f64>, count: usize) -> Result<Eigenpairs> {
    let decomposition = matrix
        .self_adjoint_eigen(Side::Lower)
        .map_err(|error| anyhow!("the eigensolver failed: {error:?}"))?;
    Ok(Eigenpairs {
        values: decomposition.S().column_vector().iter().rev().take(count).copied().collect(),
        vectors: decomposition.U().reverse_cols().subcols(0, count).to_owned(),
    })
}

/// Runs block Lanczos with full reorthogonalization. Returns `None` if a full decomposition would
/// be as fast, or if the result cannot be verified.
fn solve_by_lanczos(matrix: MatRef<f64>, count: usize) -> Option<Eigenpairs> {
    let size = matrix.nrows();
    let mut basis_size = 0;
    let mut next_check = 2 * count + 20 * BLOCK_SIZE;
    let max_basis_size = size * 2 / 3;
    let mut rng = RngStream::Method.create_rng(0, 0, "lanczos");
    let mut block = Mat::from_fn(size, BLOCK_SIZE, |_, _| rng.random::<f64>() - 0.5);
    // An orthonormal basis, and its product with the matrix.
    let mut basis = Mat::<f64>::zeros(size, 0);
    let mut basis_products = Mat::<f64>::zeros(size, 0);
    while next_check <= max_basis_size {
        for storage in [&mut basis, &mut basis_products] {
            storage.resize_with(size, next_check.next_multiple_of(BLOCK_SIZE), |_, _| 0.0);
        }
        while basis_size < next_check {
            for _ in 0..2 {
                let current_basis = basis.subcols(0, basis_size);
                block = (&block - current_basis * (current_basis.transpose() * &block))
                    .qr()
                    .compute_thin_Q();
            }
            basis.subcols_mut(basis_size, BLOCK_SIZE).copy_from(&block);
            block = matrix * block;
            basis_products.subcols_mut(basis_size, BLOCK_SIZE).copy_from(&block);
            basis_size += BLOCK_SIZE;
        }
        let Eigenpairs { values, vectors: weights } =
            solve_by_decomposition((basis.transpose() * &basis_products).as_ref(), count).ok()?;
        let vectors = &basis * &weights;
        let products = &basis_products * &weights;
        let compute_tolerance = |value: f64| TOLERANCE * value + RELATIVE_NOISE_FLOOR * values[0];
        let has_converged = (0..count).all(|index| {
            let residual = products.col(index) - vectors.col(index) * values[index];
            residual.norm_l2() <= compute_tolerance(values[index])
        });
        if has_converged {
            let bound = values[count - 1] + compute_tolerance(values[count - 1]);
            let pairs = Eigenpairs { values, vectors };
            return verify_largest(matrix, &pairs, bound).then_some(pairs);
        }
        next_check = basis_size + basis_size / 4;
    }
    None
}

/// Verifies that no eigenvalue was missed, as Lanczos can miss copies of a repeated one. After
/// deflation by `eigenpairs`, none exceeds `bound` exactly if `bound · I − rest` has a Cholesky factor.
fn verify_largest(matrix: MatRef<f64>, eigenpairs: &Eigenpairs, bound: f64) -> bool {
    let count = eigenpairs.values.len();
    let is_orthonormal = (eigenpairs.vectors.transpose() * &eigenpairs.vectors
        - Mat::<f64>::identity(count, count))
    .norm_max()
        < TOLERANCE;
    let scaled = Mat::from_fn(matrix.nrows(), count, |row, column| {
        eigenpairs.vectors[(row, column)] * eigenpairs.values[column].sqrt()
    });
    let mut shifted = -matrix;
    add_gram_matrix(shifted.as_mut(), scaled.as_ref(), 1.0);
    add_to_diagonal(&mut shifted, bound);
    is_orthonormal && shifted.llt(Side::Lower).is_ok()
}
