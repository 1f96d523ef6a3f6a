//! Summaries of the domains' features that are small enough to store in a record.

use bhtsne::{Neighbor, tSNE};
use faer::MatRef;
use shiftbench_core::{center_columns, concatenate_columns};
use shiftbench_shallow::compute_principal_directions;
use shiftbench_store::EmbeddingSummary;

const MAX_PERPLEXITY: usize = 30;
const TSNE_EPOCHS: usize = 400;
const MIN_SAMPLE_COUNT: usize = 8;
/// φ is sampled from 0 to this frequency, in units of the inverse standard deviation.
const MAX_FREQUENCY: f64 = 2.5;
const FREQUENCY_STEP_COUNT: usize = 20;

/// Returns one summary per domain, without labels. Each domain has one sample per column. The
/// result is empty if there are too few samples, or if they do not vary in two directions.
pub fn summarize_embeddings(domains: &[MatRef<f64>]) -> Vec<EmbeddingSummary> {
    let samples = center_columns(concatenate_columns(domains.iter().copied()));
    if samples.ncols() < MIN_SAMPLE_COUNT {
        return Vec::new();
    }
    let Ok(directions) = compute_principal_directions(samples.clone(), 2) else {
        return Vec::new();
    };
    let components = directions.transpose() * &samples;
    let deviation = components.row(0).norm_l2() / (samples.ncols() as f64).sqrt();
    let components = components / deviation;
    if !components.is_all_finite() {
        return Vec::new();
    }
    let points =
        quantize_points(&compute_tsne((samples / deviation).as_ref(), components.as_ref()));

    let mut summaries = Vec::new();
    let mut start = 0;
    for domain in domains {
        let end = start + domain.ncols();
        let first_components: Vec<f64> =
            (start..end).map(|sample| components[(0, sample)]).collect();
        summaries.push(EmbeddingSummary {
            points: points[start..end].into(),
            labels: Vec::new(),
            characteristic: sample_characteristic_function(&first_components),
        });
        start = end;
    }
    summaries
}

fn sample_characteristic_function(values: &[f64]) -> Vec<[i16; 2]> {
    let evaluate_step = |step: usize| {
        let frequency = MAX_FREQUENCY * step as f64 / FREQUENCY_STEP_COUNT as f64;
        [f64::cos, f64::sin].map(|function| {
            let sum: f64 = values.iter().map(|value| function(frequency * value)).sum();
            (1000.0 * sum / values.len() as f64).round() as i16
        })
    };
    (0..=FREQUENCY_STEP_COUNT).map(evaluate_step).collect()
}

/// The library is deterministic given exact neighbors, an initial embedding and one thread.
fn compute_tsne(samples: MatRef<f64>, initial_points: MatRef<f64>) -> Vec<f32> {
    let sample_count = samples.ncols();
    let products = samples.transpose() * samples;
    let perplexity = MAX_PERPLEXITY.min((sample_count - 2) / 3);
    let find_neighbors = |sample: usize| {
        let mut neighbors = Vec::new();
        for index in (0..sample_count).filter(|&index| index != sample) {
            let squared_distance = products[(sample, sample)] + products[(index, index)]
                - 2.0 * products[(index, sample)];
            neighbors.push(Neighbor { index, distance: squared_distance.max(0.0).sqrt() as f32 });
        }
        neighbors.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        neighbors.truncate(3 * perplexity);
        neighbors
    };
    let neighbors: Vec<_> = (0..sample_count).map(find_neighbors).collect();
    let initial_embedding: Vec<f32> = initial_points
        .col_iter()
        .flat_map(|point| [point[0], point[1]])
        .map(|value| 1e-4 * value as f32)
        .collect();

    let thread_pool =
        rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started");
    thread_pool.install(|| {
        tSNE::<f32, _, 2>::new(&neighbors)
            .perplexity(perplexity as f32)
            .epochs(TSNE_EPOCHS)
            .stop_lying_epoch(TSNE_EPOCHS / 4)
            .momentum_switch_epoch(TSNE_EPOCHS / 4)
            .initial_embedding(initial_embedding)
            .barnes_hut_with_neighbors(0.6, &neighbors)
            .embedding()
    })
}

/// Maps interleaved x and y coordinates to a 256 × 256 grid.
fn quantize_points(coordinates: &[f32]) -> Vec<[u8; 2]> {
    let points = coordinates.as_chunks::<2>().0;
    let mut quantized = vec![[0; 2]; points.len()];
    for axis in 0..2 {
        let min = points.iter().map(|point| point[axis]).fold(f32::MAX, f32::min);
        let max = points.iter().map(|point| point[axis]).fold(f32::MIN, f32::max);
        for (cell, point) in quantized.iter_mut().zip(points) {
            cell[axis] = (255.0 * (point[axis] - min) / (max - min)).round() as u8;
        }
    }
    quantized
}
