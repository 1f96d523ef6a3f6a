//! Measures the shift between the features of several domains.

use anyhow::{Result, ensure};
use faer::{Mat, MatRef};
use rayon::prelude::*;
use shiftbench_core::{center_columns, concatenate_columns, list_index_pairs};
use shiftbench_shallow::{
    ProjectionWeights, compute_first_principal_component, find_skewness_kurtosis_projection,
};
use shiftbench_store::EmbeddingSummary;

use crate::{
    cf_distance::{CfDistance, compute_cf_distance},
    embedding::summarize_embeddings,
};

/// The number of samples of all domains together that the t-SNE shows.
const EMBEDDED_SAMPLE_COUNT: usize = 1200;

pub struct DomainFeatures {
    pub name: String,
    /// One sample per column, in hash order.
    pub features: Mat<f64>,
    pub labels: Vec<usize>,
}

pub struct ShiftMeasurement {
    pub domains: Vec<DomainDistribution>,
    /// One per domain, or empty if the features cannot be embedded.
    pub embeddings: Vec<EmbeddingSummary>,
    pub distances: Vec<PairDistance>,
}

pub struct DomainDistribution {
    pub name: String,
    pub norms: Vec<f64>,
    /// The samples along the first principal component, and along the skewness-kurtosis projection.
    pub projections: [Vec<f64>; 2],
}

pub struct PairDistance {
    pub domain_indices: [usize; 2],
    pub distance: CfDistance,
}

pub fn measure_shift(domains: &[DomainFeatures]) -> Result<ShiftMeasurement> {
    ensure!(domains.len() > 1, "a shift needs two domains");
    for domain in domains {
        ensure!(
            domain.features.ncols() > 1,
            "`{}` has one sample, and a distance needs two",
            domain.name
        );
    }
    let features: Vec<MatRef<f64>> =
        domains.iter().map(|domain| domain.features.as_ref()).collect();
    let (projections, (embeddings, distances)) = rayon::join(
        || project_samples(&features),
        || (embed_domains(domains), compute_pair_distances(&features)),
    );

    let mut projections = projections.map(Vec::into_iter);
    let mut distributions = Vec::new();
    for DomainFeatures { name, features, .. } in domains {
        distributions.push(DomainDistribution {
            name: name.clone(),
            norms: features.col_iter().map(|sample| sample.norm_l2()).collect(),
            projections: projections
                .each_mut()
                .map(|values| values.take(features.ncols()).collect()),
        });
    }
    Ok(ShiftMeasurement { domains: distributions, embeddings, distances })
}

fn compute_pair_distances(features: &[MatRef<f64>]) -> Vec<PairDistance> {
    let mut pairs: Vec<(usize, usize)> = list_index_pairs(features.len()).collect();
    pairs.sort_unstable();
    let measure_pair = |(first, second): (usize, usize)| PairDistance {
        domain_indices: [first, second],
        distance: compute_cf_distance(features[first], features[second], 0),
    };
    pairs.into_par_iter().map(measure_pair).collect()
}

fn embed_domains(domains: &[DomainFeatures]) -> Vec<EmbeddingSummary> {
    let samples_per_domain = (EMBEDDED_SAMPLE_COUNT / domains.len()).max(8);
    let samples: Vec<MatRef<f64>> = domains
        .iter()
        .map(|domain| domain.features.subcols(0, domain.features.ncols().min(samples_per_domain)))
        .collect();
    let mut embeddings = summarize_embeddings(&samples);
    for (embedding, domain) in embeddings.iter_mut().zip(domains) {
        embedding.labels = domain.labels.iter().copied().take(embedding.points.len()).collect();
    }
    embeddings
}

/// Projects all samples on both directions. Constant features have no direction, and give no values.
fn project_samples(features: &[MatRef<f64>]) -> [Vec<f64>; 2] {
    let samples = center_columns(concatenate_columns(features.iter().copied()));
    let directions = [
        compute_first_principal_component(samples.as_ref()),
        find_skewness_kurtosis_projection(samples.as_ref(), ProjectionWeights::default()),
    ];
    directions.map(|direction| match direction {
        Ok(direction) => (samples.transpose() * direction).iter().copied().collect(),
        Err(_) => Vec::new(),
    })
}
