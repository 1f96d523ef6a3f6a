//! Each loss against values computed by hand, or with scalar loops in float64.

use burn::tensor::{Device, Tensor, TensorData};
use rand::RngExt;
use serde_json::{Value, json};
use shiftbench_backend::open_device;
use shiftbench_config::MethodTerm;
use shiftbench_core::{ComputeDevice, RngStream};
use shiftbench_deep::{Batch, LabeledBatch, Setup, UnlabeledBatch, create_deep_registry};
use shiftbench_nn::{ParameterBuilder, Parameters, encode_one_hot};

mod adaptation;
mod cfl;
mod generalization;

type Rows = Vec<Vec<f64>>;

fn open_cpu() -> Device {
    open_device(ComputeDevice::Cpu).unwrap()
}

fn to_tensor(rows: &Rows) -> Tensor<2> {
    let values: Vec<f32> = rows.iter().flatten().map(|&value| value as f32).collect();
    Tensor::from_data(TensorData::new(values, [rows.len(), rows[0].len()]), &open_cpu())
}

/// Generates three domains of six samples, each with a larger offset.
fn generate_domains(seed: u64, feature_dim: usize, scale: f64) -> Vec<Rows> {
    let mut rng = RngStream::Split.create_rng(seed, 0, "");
    let mut row = |domain: usize| {
        (0..feature_dim)
            .map(|column| {
                scale * (rng.random::<f64>() - 0.5 + (domain * (column % 2)) as f64 / 2.0)
            })
            .collect()
    };
    (0..3).map(|domain| (0..6).map(|_| row(domain)).collect()).collect()
}

struct LossEvaluation {
    value: f64,
    parts: Vec<f64>,
    /// Of the first domain's features.
    gradient: Vec<f64>,
    parameters: Parameters,
}

/// With `has_target`, the last domain is the target. The features also serve as logits, and the
/// labels come from [`get_row_class`].
fn evaluate_loss(
    name: &str,
    hyperparameters: Value,
    domains: &[Rows],
    has_target: bool,
    progress: f64,
) -> LossEvaluation {
    let device = open_cpu();
    let feature_dim = domains[0][0].len();
    let mut builder = ParameterBuilder::default();
    let mut setup = Setup {
        builder: &mut builder,
        device: &device,
        seed: 0,
        feature_dim,
        class_count: feature_dim,
        source_count: domains.len() - usize::from(has_target),
        domain_count: domains.len(),
    };
    let term = create_deep_registry()
        .build_loss(&MethodTerm { name: name.into(), hyperparameters }, &mut setup)
        .unwrap();
    let parameters = Parameters::new(builder, 0, None, &device);

    let mut features: Vec<Tensor<2>> =
        domains.iter().map(|rows| to_tensor(rows).autodiff().require_grad()).collect();
    let target = features
        .pop_if(|_| has_target)
        .map(|features| UnlabeledBatch { logits: features.clone(), features });
    let source = |features: &Tensor<2>| LabeledBatch {
        features: features.clone(),
        logits: features.clone(),
        labels: encode_one_hot(
            &Vec::from_iter((0..features.dims()[0]).map(get_row_class)),
            feature_dim,
            &device,
        ),
    };
    let batch = Batch {
        sources: features.iter().map(source).collect(),
        target,
        step: (progress * 1000.0) as usize,
        progress,
    };
    let loss = term.loss(&batch, &parameters);
    let gradient = features[0].grad(&loss.clone().sum().backward());
    let gradient = gradient.map_or(Vec::new(), |gradient| gradient.try_into_vec_as().unwrap());
    let parts: Vec<f64> = loss.try_into_vec_as().unwrap();
    LossEvaluation { value: parts.iter().sum(), parts, gradient, parameters }
}

fn compute_loss_value(name: &str, hyperparameters: Value, domains: &[Rows]) -> f64 {
    evaluate_loss(name, hyperparameters, domains, false, 0.0).value
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance * expected.abs(), "{actual} is not {expected}");
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn average_over_pairs(
    domains: &[Rows],
    pairs: &[[usize; 2]],
    distance: impl Fn(&Rows, &Rows) -> f64,
) -> f64 {
    mean(pairs.iter().map(|&[a, b]| distance(&domains[a], &domains[b])))
}

const ALL_PAIRS: [[usize; 2]; 3] = [[0, 1], [0, 2], [1, 2]];

/// The biased MMD² with a sum of Gaussian kernels.
fn compute_mmd(x: &Rows, y: &Rows, gammas: &[f64]) -> f64 {
    let kernel = |a: &Vec<f64>, b: &Vec<f64>| {
        let distance: f64 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
        gammas.iter().map(|gamma| (-gamma * distance).exp()).sum::<f64>()
    };
    let mean_kernel =
        |x: &Rows, y: &Rows| mean(x.iter().flat_map(|a| y.iter().map(|b| kernel(a, b))));
    mean_kernel(x, x) + mean_kernel(y, y) - 2.0 * mean_kernel(x, y)
}

/// Checks a gradient against central differences of `loss`, times `factor`.
#[track_caller]
fn assert_gradient(gradient: &[f64], domains: &[Rows], factor: f64, loss: impl Fn(&[Rows]) -> f64) {
    assert!(!gradient.is_empty());
    let feature_dim = domains[0][0].len();
    let max_magnitude = gradient.iter().fold(0.0, |max, value| value.abs().max(max));
    for (index, actual) in gradient.iter().enumerate() {
        let perturb_loss = |step_size: f64| {
            let mut domains = domains.to_vec();
            domains[0][index / feature_dim][index % feature_dim] += step_size;
            loss(&domains)
        };
        let expected = factor * (perturb_loss(1e-6) - perturb_loss(-1e-6)) / 2e-6;
        assert!(
            (actual - expected).abs() < 1e-3 * max_magnitude,
            "entry {index}: {actual} is not {expected}"
        );
    }
}

fn get_row_class(row: usize) -> usize {
    row / 4
}

fn compute_norm(row: &[f64]) -> f64 {
    row.iter().map(|x| x * x).sum::<f64>().sqrt()
}

fn softmax(row: &[f64]) -> Vec<f64> {
    row.iter().map(|x| x.exp() / row.iter().map(|x| x.exp()).sum::<f64>()).collect()
}

fn argmax(row: &[f64]) -> usize {
    (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap()
}

/// The mean cross-entropy of rows of logits.
fn compute_risk(logits: &Rows, label: impl Fn(usize) -> usize) -> f64 {
    mean(logits.iter().enumerate().map(|(index, row)| -softmax(row)[label(index)].ln()))
}

impl LossEvaluation {
    /// Applies the linear layer `name` to `rows`.
    fn apply_linear(&self, name: &str, rows: &Rows) -> Rows {
        let [weight, bias]: [Vec<f64>; 2] = ["weight", "bias"].map(|part| {
            let actual = self
                .parameters
                .named_values()
                .find(|(other, _)| *other == format!("{name}.{part}"));
            actual.unwrap().1.try_into_vec_as().unwrap()
        });
        let apply = |input: &Vec<f64>| {
            let outputs = weight.chunks(input.len()).zip(&bias);
            outputs
                .map(|(row, bias)| bias + row.iter().zip(input).map(|(w, x)| w * x).sum::<f64>())
                .collect()
        };
        rows.iter().map(apply).collect()
    }
}

fn relu(rows: Rows) -> Rows {
    rows.into_iter().map(|row| row.into_iter().map(|value| value.max(0.0)).collect()).collect()
}
