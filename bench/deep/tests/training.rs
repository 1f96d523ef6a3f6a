//! The effects of several training steps, on a head without a backbone.

use burn::tensor::{Device, Tensor};
use rand::RngExt;
use serde_json::{Value, json};
use shiftbench_backend::open_device;
use shiftbench_config::{DeepRunConfig, ResolvedDataConfig};
use shiftbench_core::{ComputeDevice, Digest, NetworkInputs, RngStream};
use shiftbench_deep::{Learner, TrainBatch, create_deep_registry, find_valley};
use shiftbench_nn::{Dropout, compute_l2_norms};

const FEATURE_DIM: usize = 8;

fn open_cpu() -> Device {
    open_device(ComputeDevice::Cpu).unwrap()
}

/// One source and a target, with `erm` and a further term. `model` and `train` change the defaults.
fn create_learner(term: &str, hyperparameters: Value, model: Value, train: Value) -> Learner {
    let data = ResolvedDataConfig {
        classes: vec!["a".into(), "b".into()],
        sources: vec![Digest::hash_bytes("")],
        table_feature_dim: Some(FEATURE_DIM),
        ..ResolvedDataConfig::default()
    };
    let mut config = json!({
        "protocol": "adaptation",
        "model": {
            "frozen_features": true, "batch_norm": "frozen", "frozen_stages": 5,
            "head": "afn", "head_width": 64, "head_norm": true, "dropout": 0,
        },
        "train": { "optimiser": "sgd", "learning_rate": 0.02, "momentum": 0 },
        "terms": [{ "name": "erm", "settings": {} }, { "name": term, "settings": hyperparameters }],
        "data": data,
        "seed": 0,
    });
    for (table, changes) in [("model", model), ("train", train)] {
        for (key, value) in changes.as_object().unwrap().iter() {
            config[table][key] = value.clone();
        }
    }
    Learner::new(
        &serde_json::from_value::<DeepRunConfig>(config).unwrap(),
        &create_deep_registry(),
        None,
        &open_cpu(),
    )
    .unwrap()
}

fn generate_inputs(step: usize, count: usize, offset: f32) -> NetworkInputs {
    let mut rng = RngStream::Batches.create_rng(0, step, &offset.to_string());
    NetworkInputs::Features(
        (0..count * FEATURE_DIM)
            .map(|index| offset + (index / FEATURE_DIM % 2) as f32 + rng.random::<f32>())
            .collect(),
    )
}

fn generate_batch(step: usize) -> TrainBatch {
    TrainBatch {
        sources: generate_inputs(step, 32, 0.0),
        labels: [0, 1].repeat(16),
        target: Some(generate_inputs(step, 32, 3.0)),
    }
}

fn read_matching_parameters(learner: &Learner, is_selected: impl Fn(&str) -> bool) -> Vec<f32> {
    let selected = learner.parameters().named_values().filter(|(name, _)| is_selected(name));
    selected.flat_map(|(_, value)| value.try_into_vec_as::<f32>().unwrap()).collect()
}

fn compute_mean_norm(learner: &mut Learner, offset: f32, domain: usize) -> f32 {
    compute_l2_norms(learner.compute_features(&generate_inputs(9999, 256, offset), domain))
        .mean()
        .into_scalar()
}

#[test]
fn dropout_preserves_norm_or_mean() {
    let moments = |dropout: Dropout| {
        let dropped = dropout.forward(
            Tensor::ones([500, 400], &open_cpu()),
            &mut RngStream::Dropout.create_rng(0, 0, ""),
        );
        [dropped.clone().mean(), dropped.square().mean()].map(Tensor::into_scalar::<f64>)
    };
    for keep_probability in [0.5, 0.8] {
        let actual = [
            Dropout::preserving_norm(1.0 - keep_probability),
            Dropout::preserving_mean(1.0 - keep_probability),
        ]
        .map(moments);
        let expected = [[f64::sqrt(keep_probability), 1.0], [1.0, 1.0 / keep_probability]];
        assert!(
            actual
                .as_flattened()
                .iter()
                .zip(expected.as_flattened())
                .all(|(a, b)| (a - b).abs() < 0.02),
            "{actual:?}"
        );
    }
}

#[test]
fn hafn_converges_to_its_radius() {
    let mut learner = create_learner(
        "hafn",
        json!({}),
        json!({ "batch_norm": "per-domain", "dropout": 0.5 }),
        json!({ "learning_rate": 0.1 }),
    );
    assert!(compute_mean_norm(&mut learner, 0.0, 0) < 5.0);
    for step in 0..500 {
        drop(learner.train_step(step, &generate_batch(step)));
    }
    for norm in [compute_mean_norm(&mut learner, 0.0, 0), compute_mean_norm(&mut learner, 3.0, 1)] {
        assert!((norm - 25.0).abs() < 1.0, "{norm}");
    }
}

#[test]
fn per_domain_statistics_and_adabn_remove_offset() {
    let train_learner = |batch_norm: &str| {
        let mut learner = create_learner(
            "safn",
            json!({ "lambda": 0 }),
            json!({ "batch_norm": batch_norm }),
            json!({ "learning_rate": 1e-9 }),
        );
        for step in 0..150 {
            drop(learner.train_step(step, &generate_batch(step)));
        }
        learner
    };
    let compute_mean_difference = |learner: &mut Learner, source: &Tensor<2>| {
        (learner.compute_features(&generate_inputs(9999, 256, 3.0), 1).mean_dim(0) - source.clone())
            .abs()
            .mean()
            .into_scalar::<f32>()
    };
    let mut per_domain = train_learner("per-domain");
    let mut frozen = train_learner("frozen");
    let source = per_domain.compute_features(&generate_inputs(9999, 256, 0.0), 0).mean_dim(0);
    assert!(compute_mean_difference(&mut per_domain, &source) < 0.05);
    assert!(compute_mean_difference(&mut frozen, &source) > 0.3);
    frozen.recalibrate_batch_norm(
        [generate_inputs(1, 200, 3.0), generate_inputs(2, 100, 3.0), generate_inputs(3, 1, 50.0)]
            .into_iter(),
    );
    assert!(compute_mean_difference(&mut frozen, &source) < 0.05);
}

#[test]
fn clipping_bounds_update_norm() {
    let step_length = |train: Value| {
        let mut learner = create_learner("hafn", json!({}), json!({}), train);
        let weights =
            |learner: &Learner| read_matching_parameters(learner, |name| !name.contains("running"));
        let before = weights(&learner);
        learner.train_step(0, &generate_batch(0));
        before.iter().zip(weights(&learner)).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
    };
    let unclipped = step_length(json!({}));
    assert!(unclipped > 0.1);
    assert!(step_length(json!({ "clip": 1e6 })) == unclipped);
    assert!((step_length(json!({ "clip": 0.5 })) - 0.02 * 0.5).abs() < 1e-5);
}

/// Nothing else trains, so the loss can only move with the frequencies.
#[test]
fn learned_frequencies_increase_loss() {
    let compute_loss_ratio = |sampling: &str| {
        let model = json!({ "head": "linear", "head_norm": false });
        let mut learner = create_learner(
            "cfl",
            json!({ "sampling": sampling, "lambda": 1 }),
            model,
            json!({ "learning_rate": 20 }),
        );
        let losses: Vec<f32> = (0..100)
            .map(|step| {
                learner.train_step(step, &generate_batch(0)).try_into_vec_as::<f32>().unwrap()[1]
            })
            .collect();
        losses[99] / losses[0]
    };
    // The loss is bounded, because the frequencies keep their norms.
    assert!(compute_loss_ratio("fixed") == 1.0, "{}", compute_loss_ratio("learned"));
    assert!(
        (1.2..20.0).contains(&compute_loss_ratio("learned")),
        "{}",
        compute_loss_ratio("learned")
    );
}

#[test]
fn valley_spans_from_minimum_to_sustained_increase() {
    let descent = [5.0, 3.0, 1.0, 1.1, 1.2];
    let find_valley_with = |rest: &[f64]| find_valley(&[&descent, rest].concat());
    // The threshold is 1.3 × 1.1.
    assert_eq!(find_valley_with(&[1.4, 1.0]), 2..7);
    assert_eq!(find_valley_with(&[1.4, 1.5, 1.5]), 2..6);
    assert_eq!(find_valley_with(&[2.0, 2.0, 2.0, 2.0, 2.0, 1.0]), 2..11);
    assert_eq!(find_valley_with(&[2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 1.0]), 2..5);
    assert_eq!(find_valley(&descent[..4]), 3..4);
}
