//! The terms that need no target.

use super::*;

#[test]
fn erm_is_the_mean_cross_entropy() {
    // The first class gets probabilities of 1/2 and 3/4 in one domain, and 1/4 twice in the other.
    let ln3 = 3f64.ln();
    let logits = [vec![vec![5.0, 5.0], vec![ln3, 0.0]], vec![vec![0.0, ln3]; 2]];
    assert_near(
        compute_loss_value("erm", json!({}), &logits),
        -(0.5f64 * 0.75 * 0.25 * 0.25).ln() / 4.0,
        1e-6,
    );
}

#[test]
fn mmd_matches_scalar_loops_over_domain_pairs() {
    let compute_distance =
        |x: &Rows, y: &Rows| compute_mmd(x, y, &[1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3]);
    // The last is as long as a ResNet's features, where rounding shows.
    for (seed, (feature_dim, scale)) in (0..).zip([(3, 0.2), (4, 1.0), (5, 3.0), (512, 3.0)]) {
        let domains = generate_domains(seed, feature_dim, scale);
        let loss =
            |domains: &[Rows]| 0.5 * average_over_pairs(domains, &ALL_PAIRS, compute_distance);
        let actual = evaluate_loss("mmd", json!({ "lambda": 0.5 }), &domains, false, 0.0);
        assert_near(actual.value, loss(&domains), 1e-4);
        assert_gradient(&actual.gradient[..12], &domains, 1.0, loss);
        let adapted = evaluate_loss("mmd", json!({}), &domains, true, 0.0).value;
        assert_near(
            adapted,
            average_over_pairs(&domains, &[[0, 2], [1, 2]], compute_distance),
            1e-4,
        );
    }
}

#[test]
fn coral_matches_a_worked_example() {
    // Means (1, 0) and (1, 2). Covariances [[2, 0], [0, 0]] and [[2, 4], [4, 8]].
    let domains = [vec![vec![0.0, 0.0], vec![2.0, 0.0]], vec![vec![0.0, 0.0], vec![2.0, 4.0]]];
    assert_near(
        compute_loss_value("coral", json!({ "lambda": 0.5 }), &domains),
        0.5 * (4.0 / 2.0 + (16.0 + 16.0 + 64.0) / 4.0),
        1e-6,
    );
}

#[test]
fn vrex_is_the_variance_of_the_risks_at_an_annealed_weight() {
    let domains = generate_domains(0, 4, 3.0);
    let variance = |domains: &[Rows]| {
        let risks: Vec<f64> =
            domains.iter().map(|rows| compute_risk(rows, get_row_class)).collect();
        mean(risks.iter().map(|risk| (risk - mean(risks.iter().copied())).powi(2)))
    };
    for (progress, weight) in [(0.499, 1.0), (0.5, 10.0)] {
        let actual = evaluate_loss("vrex", json!({}), &domains, false, progress);
        assert_near(actual.value, weight * variance(&domains), 1e-4);
        assert_gradient(&actual.gradient, &domains, weight, variance);
    }
}

#[test]
fn groupdro_weights_sources_by_detached_risk() {
    let domains = generate_domains(0, 4, 3.0);
    let weights = softmax(
        &domains.iter().map(|rows| 2.0 * compute_risk(rows, get_row_class)).collect::<Vec<_>>(),
    );
    let loss = |domains: &[Rows]| {
        domains
            .iter()
            .zip(&weights)
            .map(|(rows, weight)| weight * compute_risk(rows, get_row_class))
            .sum()
    };
    let actual = evaluate_loss("groupdro", json!({ "eta": 2 }), &domains, false, 0.0);
    assert_near(actual.value, loss(&domains), 1e-5);
    assert_gradient(&actual.gradient, &domains, 1.0, loss);
}

#[test]
fn mixup_mixes_each_source_with_one_other_deterministically() {
    let device = open_cpu();
    let mut builder = ParameterBuilder::default();
    let mut setup = Setup {
        builder: &mut builder,
        device: &device,
        seed: 0,
        feature_dim: 3,
        class_count: 3,
        source_count: 3,
        domain_count: 3,
    };
    let term = create_deep_registry()
        .build_loss(
            &MethodTerm { name: "mixup".into(), hyperparameters: json!({ "alpha": 2 }) },
            &mut setup,
        )
        .unwrap();
    let compute_mixing_weights =
        |step| term.mix(step, Tensor::eye(3, &device)).try_into_vec_as::<f32>().unwrap();
    for step in 0..20 {
        assert!(compute_mixing_weights(step) == compute_mixing_weights(step));
        assert!(compute_mixing_weights(step) != compute_mixing_weights(step + 1));
        for (source, row) in compute_mixing_weights(step).chunks(3).enumerate() {
            assert!(row[source] > 0.0);
            assert!(row.iter().filter(|&&weight| weight > 0.0).count() == 2);
            assert_near(row.iter().sum::<f32>().into(), 1.0, 1e-6);
        }
    }
}
