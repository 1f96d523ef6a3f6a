//! The characteristic function distance, the embeddings and the shift score.

use faer::Mat;
use rand::RngExt;
use rand_distr::StandardNormal;
use shiftbench_analysis::{
    ShiftFrequencies, ShiftScore, compute_cf_distance, summarize_embeddings,
};
use shiftbench_core::RngStream;

fn sample_normal(seed: u64, count: usize, scale: f64, offset: f64) -> Mat<f64> {
    let mut rng = RngStream::Split.create_rng(seed, 0, "");
    Mat::from_fn(5, count, |_, _| offset + scale * rng.sample::<f64, _>(StandardNormal))
}

#[test]
fn p_values_without_shift_are_uniform() {
    let halves = |seed| {
        let domain = sample_normal(seed, 50, 1.0, 7.0);
        compute_cf_distance(domain.subcols(0, 20), domain.subcols(20, 30), seed)
    };
    let mut distances: Vec<_> = (0..200).map(halves).collect();
    distances.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    let deviations = distances
        .iter()
        .zip(0..)
        .map(|(distance, rank)| (distance.p_value - (f64::from(rank) + 0.5) / 200.0).abs());
    // Kolmogorov and Smirnov's bound at the 1% level.
    assert!(deviations.fold(0.0, f64::max) < 1.63 / 200f64.sqrt());
    assert!(
        (distances.iter().map(|distance| distance.distance).sum::<f64>() / 200.0).abs() < 0.005
    );
}

#[test]
fn detects_mean_and_scale_shift_at_any_magnitude() {
    for (scale, offset) in [(1.0, 0.5), (1.6, 0.0)] {
        let [a, b] = [sample_normal(0, 150, 1.0, 0.0), sample_normal(1, 150, scale, offset)];
        let actual = compute_cf_distance(a.as_ref(), b.as_ref(), 0);
        let larger = compute_cf_distance((&a * 1e6).as_ref(), (&b * 1e6).as_ref(), 0);
        assert!(actual.p_value < 0.01, "{actual:?}");
        assert!((actual.distance - larger.distance).abs() < 1e-9, "{actual:?}");
    }
    let constant = Mat::full(5, 10, 2.0);
    assert_eq!(compute_cf_distance(constant.as_ref(), constant.as_ref(), 0).p_value, 1.0);
}

#[test]
fn embeddings_are_deterministic_and_separate_distant_domains() {
    let domains = [sample_normal(0, 60, 1.0, 0.0), sample_normal(1, 40, 1.0, 10.0)];
    let embeddings = summarize_embeddings(&domains.each_ref().map(Mat::as_ref));
    assert_eq!(embeddings, summarize_embeddings(&domains.each_ref().map(Mat::as_ref)));
    let compute_squared_distance = |a: &[u8; 2], b: &[u8; 2]| {
        a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum::<u32>()
    };
    for point in &embeddings[0].points {
        let nearest = |others: &[[u8; 2]]| {
            others
                .iter()
                .filter(|other| *other != point)
                .map(|other| compute_squared_distance(point, other))
                .min()
        };
        assert!(nearest(&embeddings[0].points) < nearest(&embeddings[1].points));
    }
    assert!(embeddings[1].points.len() == 40);
    assert!(embeddings[1].characteristic[0] == [1000, 0]);
    assert!(summarize_embeddings(&[Mat::full(5, 20, 1.0).as_ref()]).is_empty());
}

#[test]
fn shift_score_is_uniform_on_sources_and_high_elsewhere() {
    let mut rng = RngStream::Method.create_rng(0, 0, "");
    let mut sample_around = |center: [f64; 2]| {
        faer::Mat::from_fn(6, 400, |row, _| center[row % 2] + rng.random::<f64>())
    };
    for is_table in [false, true] {
        let score = ShiftScore::new(
            vec![sample_around([2.0, 0.0]), sample_around([0.0, 2.0])],
            sample_around([2.0, 0.0]),
            is_table,
        );
        let mut mean = |center| {
            score
                .compute_percentiles(&ShiftFrequencies::new(6), sample_around(center))
                .iter()
                .sum::<f64>()
                / 400.0
        };
        assert!([[2.0, 0.0], [0.0, 2.0]].iter().all(|&known| (42.0..58.0).contains(&mean(known))));
        assert!(mean([-2.0, -2.0]) > 99.0);
        // Twice as far out in the same direction.
        assert!(!is_table || mean([4.5, 0.5]) > 99.0);
        // Between the two domains, at the centre of all samples.
        assert!(mean([1.0, 1.0]) > 90.0);
    }
}
