//! The geodesic flow kernel (Gong et al., CVPR 2012), which GFK and MEDA share.
//!
//! P_s and P_t are the domains' principal directions, and P_sᵀP_t = U·diag(cos θ)·Vᵀ. For each
//! angle, a = P_s u and r = (P_t v − a cos θ)/sin θ, and G = Σ b·aaᵀ + c·(arᵀ + raᵀ) + (1 − b)·rrᵀ
//! with b = ½ + sin 2θ/4θ and c = (1 − cos 2θ)/4θ.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use faer::Mat;
use shiftbench_core::concatenate_columns;

use crate::{principal_components::compute_principal_directions, problem::AdaptationProblem};

/// Returns T with TᵀT = G, which has two rows per angle. Euclidean distances after T are
/// distances under G.
pub fn compute_geodesic_flow(problem: &AdaptationProblem, dim: usize) -> Result<Mat<f64>> {
    let source = match problem.source_domains[..] {
        [domain] => domain.get_principal_directions(dim)?,
        ref domains => Arc::new(compute_principal_directions(
            concatenate_columns(domains.iter().map(|domain| domain.samples())),
            dim,
        )?),
    };
    let target = problem.target_domain.get_principal_directions(dim)?;
    let angles = (source.transpose() * &*target)
        .svd()
        .map_err(|error| anyhow!("the principal angles failed: {error:?}"))?;
    let source_vectors = &*source * angles.U();
    let target_vectors = &*target * angles.V();

    let mut transposed = Mat::zeros(source_vectors.nrows(), 2 * dim);
    for index in 0..dim {
        let a = source_vectors.col(index);
        let cosine = angles.S()[index];
        let orthogonal_part = target_vectors.col(index) - a * cosine;
        let sine = orthogonal_part.norm_l2();
        if sine < 1e-8 {
            // The subspaces intersect in this direction, so b = 1 and c = 0.
            transposed.col_mut(2 * index).copy_from(a);
            continue;
        }
        let r = orthogonal_part / sine;
        let angle = sine.atan2(cosine);
        let b = 0.5 + (2.0 * angle).sin() / (4.0 * angle);
        let c = (1.0 - (2.0 * angle).cos()) / (4.0 * angle);
        // The Cholesky factor of [[b, c], [c, 1 − b]].
        transposed.col_mut(2 * index).copy_from(a * b.sqrt() + &r * (c / b.sqrt()));
        transposed.col_mut(2 * index + 1).copy_from(r * (1.0 - b - c * c / b).max(0.0).sqrt());
    }
    Ok(transposed.transpose().to_owned())
}
