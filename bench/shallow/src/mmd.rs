//! The MMD matrix M, represented by its factor E with M = E Eᵀ. E has one column for the domain
//! means and one per class.

use faer::Mat;

use crate::problem::AdaptationProblem;

pub struct ConditionalTerms<'a> {
    pub pseudo_labels: &'a [usize],
    /// The weight of the class-conditional terms. The marginal term has the weight 1 − μ.
    pub mu: f64,
    /// Whether each half of a class term is weighted by the root of the class's frequency.
    pub class_weights: bool,
}

/// Returns E, scaled so that M has a Frobenius norm of 1.
pub fn compute_mmd_factor(
    problem: &AdaptationProblem,
    conditional: Option<ConditionalTerms>,
) -> Mat<f64> {
    let (class_count, marginal_weight, pseudo_labels) = match &conditional {
        Some(terms) => (
            problem.class_count,
            ((1.0 - terms.mu) * problem.class_count as f64).sqrt(),
            terms.pseudo_labels,
        ),
        None => (0, 1.0, &[][..]),
    };
    // M does not depend on the sign. Deriving it from the stack order makes both directions of a
    // domain pair bitwise identical.
    let source_sign = if problem.target_columns[0] == 0 { -1.0 } else { 1.0 };

    let mut factor = Mat::zeros(problem.sample_count(), 1 + class_count);
    for (columns, labels, sign) in [
        (&problem.source_columns, &problem.source_labels[..], source_sign),
        (&problem.target_columns, pseudo_labels, -source_sign),
    ] {
        let sample_count = columns.len() as f64;
        for &column in columns {
            factor[(column, 0)] = sign * marginal_weight / sample_count;
        }
        let Some(terms) = &conditional else { continue };
        let mut class_sizes = vec![0.0; class_count];
        for &class in labels {
            class_sizes[class] += 1.0;
        }
        // A class without pseudo-labels keeps only its source half.
        for (&column, &class) in columns.iter().zip(labels) {
            let frequency =
                if terms.class_weights { class_sizes[class] / sample_count } else { 1.0 };
            factor[(column, 1 + class)] = sign * (terms.mu * frequency).sqrt() / class_sizes[class];
        }
    }
    let norm = (factor.transpose() * &factor).norm_l2();
    factor / norm.sqrt()
}
