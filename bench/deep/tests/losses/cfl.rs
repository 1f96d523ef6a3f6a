//! CFL and each of its options.

use super::*;

fn normalize_rows(domains: &[Rows]) -> Vec<Rows> {
    let scaled = |row: &Vec<f64>| row.iter().map(|x| x / compute_norm(row)).collect();
    domains.iter().map(|rows| rows.iter().map(scaled).collect()).collect()
}

/// The default 50, for four features.
fn sample_frequencies(step: usize, scale: f64) -> Rows {
    let mut rng = RngStream::Method.create_rng(0, step, "cfl");
    let mut sample_component =
        || scale * f64::from(rng.sample::<f32, _>(rand_distr::StandardNormal));
    (0..50).map(|_| (0..4).map(|_| sample_component()).collect()).collect()
}

/// The real and imaginary part at each frequency.
fn compute_phi(rows: &Rows, frequencies: &Rows) -> Vec<f64> {
    let part = |w: &Vec<f64>, wave: fn(f64) -> f64| {
        mean(rows.iter().map(|z| wave(z.iter().zip(w).map(|(z, w)| z * w).sum())))
    };
    frequencies.iter().flat_map(|w| [part(w, f64::cos), part(w, f64::sin)]).collect()
}

fn compute_phi_distance(a: &[f64], b: &[f64]) -> f64 {
    2.0 * mean(a.iter().zip(b).map(|(a, b)| (a - b).powi(2)))
}

fn compute_cfl(domains: &[Rows], frequencies: &Rows) -> f64 {
    0.1 * average_over_pairs(domains, &ALL_PAIRS, |x, y| {
        compute_phi_distance(&compute_phi(x, frequencies), &compute_phi(y, frequencies))
    })
}

#[track_caller]
fn assert_matches(hyperparameters: Value, progress: f64, loss: impl Fn(&[Rows]) -> f64) {
    let domains = generate_domains(0, 4, 3.0);
    let actual = evaluate_loss("cfl", hyperparameters, &domains, false, progress);
    assert_near(actual.value, loss(&domains), 1e-4);
    assert_gradient(&actual.gradient, &domains, 1.0, loss);
}

#[test]
fn scale_and_normalization_match_scalar_loops() {
    assert_matches(json!({ "scale": 2 }), 0.0, |domains| {
        compute_cfl(&normalize_rows(domains), &sample_frequencies(0, 2.0))
    });
    assert_matches(json!({ "normalise": false }), 0.0, |domains| {
        compute_cfl(domains, &sample_frequencies(0, 1.0))
    });
}

#[test]
fn only_resampled_frequencies_depend_on_step() {
    for (sampling, step) in [("fixed", 0), ("learned", 0), ("redrawn", 500)] {
        assert_matches(json!({ "sampling": sampling }), 0.5, |domains| {
            compute_cfl(&normalize_rows(domains), &sample_frequencies(step, 1.0))
        });
    }
}

#[test]
fn centered_form_is_distance_from_mean() {
    assert_matches(json!({ "centre": true }), 0.0, |domains| {
        let phis: Rows = normalize_rows(domains)
            .iter()
            .map(|rows| compute_phi(rows, &sample_frequencies(0, 1.0)))
            .collect();
        let center: Vec<f64> =
            (0..100).map(|index| mean(phis.iter().map(|phi| phi[index]))).collect();
        0.1 * mean(phis.iter().map(|phi| compute_phi_distance(phi, &center)))
    });
}

#[test]
fn per_class_form_weights_common_classes_by_size() {
    let domains = generate_domains(1, 4, 3.0)[..2].to_vec();
    let frequencies = sample_frequencies(0, 1.0);
    let unit = normalize_rows(&domains);
    let members = |domain: usize, class_index: usize| -> Rows {
        let label = |index: usize| {
            if domain == 0 { get_row_class(index) } else { argmax(&domains[1][index]) }
        };
        (0..6)
            .filter(|&index| label(index) == class_index)
            .map(|index| unit[domain][index].clone())
            .collect()
    };
    let common_classes: Vec<[Rows; 2]> = (0..4)
        .map(|get_row_class| [0, 1].map(|domain| members(domain, get_row_class)))
        .filter(|both| both.iter().all(|rows| !rows.is_empty()))
        .collect();
    let size = |[x, y]: &[Rows; 2]| (x.len() + y.len()) as f64;
    let sum: f64 = common_classes
        .iter()
        .map(|both| {
            size(both)
                * compute_phi_distance(
                    &compute_phi(&both[0], &frequencies),
                    &compute_phi(&both[1], &frequencies),
                )
        })
        .sum();
    let actual = evaluate_loss("cfl", json!({ "per_class": true }), &domains, true, 0.0).value;
    assert_near(actual, 0.1 * sum / common_classes.iter().map(size).sum::<f64>(), 1e-4);
    assert_matches(json!({ "per_class": true }), 0.0, |domains| {
        let part = |rows: std::ops::Range<usize>| {
            Vec::from_iter(normalize_rows(domains).iter().map(|all| all[rows.clone()].to_vec()))
        };
        (4.0 * compute_cfl(&part(0..4), &frequencies)
            + 2.0 * compute_cfl(&part(4..6), &frequencies))
            / 6.0
    });
}

#[test]
fn unbiased_form_averages_to_zero_without_shift() {
    let average = |unbiased: bool| {
        let pair = |seed| [seed, seed + 1000].map(|seed| generate_domains(seed, 4, 1.0).remove(0));
        mean((0..300).map(|seed| {
            compute_loss_value("cfl", json!({ "lambda": 1, "unbiased": unbiased }), &pair(seed))
        }))
    };
    assert!(average(false) > 0.15, "{} {}", average(false), average(true));
    assert!(average(true).abs() < 0.02, "{} {}", average(false), average(true));
}

/// The mean of cos(w·d) for w uniform on ±√3 is sin(√3·d)/(√3·d).
#[test]
fn uniform_frequencies_give_the_sinc_kernel() {
    let hyperparameters = json!({ "lambda": 1, "distribution": "uniform", "frequencies": 100_000, "normalise": false });
    let phase = 3f64.sqrt() * 2.5;
    assert_near(
        compute_loss_value("cfl", hyperparameters, &[vec![vec![0.0]; 2], vec![vec![2.5]; 2]]),
        2.0 - 2.0 * phase.sin() / phase,
        0.01,
    );
}

#[test]
fn cfl_tends_to_gaussian_mmd() {
    for scale in [1.0, 2.0] {
        let error = |frequencies: usize| {
            mean((0..5).map(|seed| {
                let domains = generate_domains(seed, 8, 1.0);
                let limit = average_over_pairs(&normalize_rows(&domains), &ALL_PAIRS, |x, y| {
                    compute_mmd(x, y, &[scale * scale / 2.0])
                });
                (compute_loss_value(
                    "cfl",
                    json!({ "lambda": 1, "frequencies": frequencies, "scale": scale }),
                    &domains,
                ) / limit
                    - 1.0)
                    .abs()
            }))
        };
        let errors = [10, 1000, 100_000].map(error);
        assert!(errors[0] > errors[1], "{errors:?}");
        assert!(errors[1] > errors[2], "{errors:?}");
        assert!(errors[2] < 0.01, "{errors:?}");
    }
}
