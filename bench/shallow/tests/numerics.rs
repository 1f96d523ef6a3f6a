//! The eigensolver, and the skewness and kurtosis projection.

use faer::{Col, Mat};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use shiftbench_core::RngStream;
use shiftbench_shallow::{
    ProjectionWeights, compute_first_principal_component, compute_largest_eigenpairs,
    compute_projection_moments, compute_projection_objective, find_skewness_kurtosis_projection,
};

#[test]
fn finds_largest_eigenpairs_of_any_spectrum() {
    let spectra: [fn(usize) -> f64; 5] = [
        |index| 0.8f64.powi(index as i32),
        |index| 1.0 / (1.0 + index as f64),
        |index| 2.0 - index as f64 / 1000.0,
        // More copies of one value than a Lanczos block has vectors.
        |index| if index < 11 { 1.0 } else { 0.9f64.powi(index as i32) },
        |index| if index < 14 { 20.0 - index as f64 } else { 0.0 },
    ];
    for (seed, spectrum) in (0..).zip(spectra) {
        for size in [20, 300] {
            let mut rng = RngStream::Split.create_rng(seed, size, "");
            let rotation =
                Mat::<f64>::from_fn(size, size, |_, _| rng.sample(StandardNormal)).qr().compute_Q();
            // A diagonal matrix mixes in no rounding error that could uncover a missed copy.
            for basis in [rotation, Mat::identity(size, size)] {
                let matrix =
                    &basis * Col::from_fn(size, spectrum).as_diagonal() * basis.transpose();
                let actual = compute_largest_eigenpairs(matrix.clone(), 13).unwrap();
                assert!(
                    (0..13).all(|index| (actual.values[index] - spectrum(index)).abs() < 1e-9),
                    "spectrum {seed}: {:?}",
                    actual.values
                );
                let scaled = &actual.vectors * Col::from_fn(13, spectrum).as_diagonal();
                assert!((&matrix * &actual.vectors - scaled).norm_max() < 1e-8);
                assert!(
                    (actual.vectors.transpose() * &actual.vectors - Mat::<f64>::identity(13, 13))
                        .norm_max()
                        < 1e-9
                );
            }
        }
    }
}

/// Most of the variance is in a long tail; other features are normal or uniform.
fn generate_long_tailed_samples(seed: u64) -> Mat<f64> {
    let mut rng = RngStream::Split.create_rng(seed, 0, "");
    Mat::from_fn(4, 2000, |feature, _| match feature {
        0 => 2.0 * rng.sample::<f64, _>(Exp1).powf(1.5),
        1 => 6.0 * rng.random::<f64>(),
        _ => rng.sample(StandardNormal),
    })
}

#[test]
fn projection_has_less_skewness_and_kurtosis_than_first_component() {
    for seed in 0..5 {
        let samples = generate_long_tailed_samples(seed);
        let samples = samples.as_ref();
        let direction =
            find_skewness_kurtosis_projection(samples, ProjectionWeights::default()).unwrap();
        let [actual, principal] =
            [&direction, &compute_first_principal_component(samples).unwrap()]
                .map(|direction| compute_projection_moments(samples, direction.as_ref()));
        assert!((direction.norm_l2() - 1.0).abs() < 1e-12);
        assert!(principal.skewness.abs() > 2.0, "{principal:?}");
        assert!(principal.kurtosis > 10.0, "{principal:?}");
        assert!(actual.skewness.abs() < 0.2, "{actual:?}");
        assert!(actual.kurtosis < 3.1, "{actual:?}");

        let only_spread = find_skewness_kurtosis_projection(
            samples,
            ProjectionWeights { spread: 1.0, skewness: 0.0, kurtosis: 0.0 },
        )
        .unwrap();
        assert!(
            (compute_projection_moments(samples, only_spread.as_ref()).deviation
                - principal.deviation)
                .abs()
                < 1e-9
        );
    }
    assert!(
        find_skewness_kurtosis_projection(Mat::ones(3, 10).as_ref(), ProjectionWeights::default())
            .is_err()
    );
}

#[test]
fn projection_gradient_matches_central_differences() {
    for seed in 0..10 {
        let samples = generate_long_tailed_samples(seed);
        let mut rng = RngStream::Method.create_rng(seed, 0, "");
        let direction = Col::<f64>::from_fn(4, |_| rng.sample(StandardNormal));
        let [spread, skewness, kurtosis] = [(); 3].map(|()| 3.0 * rng.random::<f64>());
        let evaluate_objective = |direction: Col<f64>| {
            compute_projection_objective(
                samples.as_ref(),
                direction.as_ref(),
                ProjectionWeights { spread, skewness, kurtosis },
            )
        };
        let create_perturbation =
            |feature: usize| Col::from_fn(4, |other| 1e-6 * f64::from(other == feature));
        let numeric = Col::from_fn(4, |feature| {
            (evaluate_objective(&direction + create_perturbation(feature)).0
                - evaluate_objective(&direction - create_perturbation(feature)).0)
                / 2e-6
        });
        assert!(
            (evaluate_objective(direction).1 - &numeric).norm_l2() < 1e-6 * numeric.norm_l2(),
            "seed {seed}"
        );
    }
}
