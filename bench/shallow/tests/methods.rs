//! The methods on generated shifts, and the solver against its dense definition.

use std::sync::Arc;

use anyhow::Result;
use faer::{Mat, Side};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};
use shiftbench_config::{MethodTerm, PreprocessingStep};
use shiftbench_core::RngStream;
use shiftbench_shallow::{
    AdaptationProblem, DomainStack, FeatureDomain, FitResult, ProblemShape, create_shallow_registry,
};

const FEATURE_DIM: usize = 12;
const CLASS_COUNT: usize = 3;

#[derive(Clone)]
struct LabeledSamples {
    values: Vec<f64>,
    labels: Vec<usize>,
}

/// Generates overlapping classes of unequal size, with a marginal and a conditional shift.
fn generate_samples(seed: u64, count: usize, shift: f64, class_shift: f64) -> LabeledSamples {
    let mut rng = RngStream::Split.create_rng(seed, 0, "");
    let labels: Vec<usize> = (0..count).map(|index| index % 4 % CLASS_COUNT).collect();
    let mut values = Vec::new();
    for &class in &labels {
        let mean = |feature: usize| {
            3.0 * f64::from(feature == class)
                + shift * f64::from(feature >= 8)
                + class_shift * f64::from(feature == 4) * [0.0, 1.0, -1.0][class]
        };
        values.extend(
            (0..FEATURE_DIM).map(|feature| mean(feature) + rng.sample::<f64, _>(StandardNormal)),
        );
    }
    LabeledSamples { values, labels }
}

fn create_domain(data: &LabeledSamples) -> Arc<FeatureDomain> {
    Arc::new(FeatureDomain::new(&data.values, FEATURE_DIM, &[]).unwrap())
}

fn create_term(name: &str, hyperparameters: Value) -> MethodTerm {
    MethodTerm { name: name.into(), hyperparameters }
}

fn fit_method(
    name: &str,
    hyperparameters: Value,
    source: &LabeledSamples,
    target: &LabeledSamples,
) -> Result<FitResult> {
    let sources = [create_domain(source)];
    let target = create_domain(target);
    let stack = DomainStack::new(vec![sources[0].clone(), target.clone()]);
    create_shallow_registry().fit(
        &create_term(name, hyperparameters),
        &AdaptationProblem::new(&stack, &sources, source.labels.clone(), &target),
    )
}

fn list_predictions(fitted: &FitResult) -> Vec<Vec<usize>> {
    fitted.rounds.iter().map(|round| round.predictions.clone()).collect()
}

/// Every method, with a dimension that these data allow.
fn list_method_configs() -> Vec<(&'static str, Value)> {
    let hyperparameters = |name| if name == "nn" { json!({}) } else { json!({ "dim": 4 }) };
    let mut all: Vec<_> = create_shallow_registry()
        .list_schemas()
        .iter()
        .map(|method| (method.name, hyperparameters(method.name)))
        .collect();
    all.extend([
        ("meda", json!({ "dim": 4, "mu": 0.9, "lambda": 1 })),
        ("jda", json!({ "dim": 4, "kernel": "primal" })),
        ("bdaitl", json!({ "dim": 4, "kernel": "rbf", "mu": "auto" })),
    ]);
    all
}

/// Runs the papers' loop with every n × n matrix formed explicitly. Returns the predictions of each
/// round, and the norms of the source rows of the last A.
fn solve_densely(
    source: &LabeledSamples,
    target: &LabeledSamples,
    kernel: &str,
    mu: Option<f64>,
    bdaitl_weights: [bool; 2],
) -> (Vec<Vec<usize>>, Vec<f64>) {
    let [class_weights, instance_weights] = bdaitl_weights;
    let dim = 4;
    let lambda = 0.3;
    let unit = |m: Mat<f64>| {
        Mat::from_fn(m.nrows(), m.ncols(), |row, column| m[(row, column)] / m.col(column).norm_l2())
    };
    let values = [&source.values[..], &target.values].concat();
    let ns = source.labels.len();
    let n = values.len() / FEATURE_DIM;
    let x = unit(Mat::from_fn(FEATURE_DIM, n, |row, column| values[column * FEATURE_DIM + row]));
    let k = match kernel {
        "primal" => x,
        "linear" => x.transpose() * &x,
        _ => Mat::from_fn(n, n, |a, b| (-(x.col(a) - x.col(b)).squared_norm_l2()).exp()),
    };
    let scatter =
        &k * Mat::from_fn(n, n, |a, b| f64::from(a == b) - 1.0 / n as f64) * k.transpose();
    let mut g = vec![1.0; k.nrows()];
    let mut rounds = Vec::<Vec<usize>>::new();
    let mut lengths = Vec::new();
    for _ in 0..3 {
        let labels = [&source.labels[..], rounds.last().map_or(&[][..], |last| last)].concat();
        let size = |a: usize| if a < ns { ns } else { n - ns } as f64;
        let sign = |a: usize| if a < ns { 1.0 } else { -1.0 };
        let in_class = |a: usize| {
            let count =
                (0..n).filter(|&b| (a < ns) == (b < ns) && labels[a] == labels[b]).count() as f64;
            sign(a) / count * if class_weights { (count / size(a)).sqrt() } else { 1.0 }
        };
        let m = Mat::from_fn(n, n, |a, b| {
            let marginal = CLASS_COUNT as f64 * sign(a) * sign(b) / (size(a) * size(b));
            let mixed = |mu: f64| {
                (1.0 - mu) * marginal
                    + mu * f64::from(labels[a] == labels[b]) * in_class(a) * in_class(b)
            };
            if rounds.is_empty() { marginal } else { mu.map_or(marginal, mixed) }
        });
        let s = &k * (&m / m.norm_l2()) * k.transpose()
            + Mat::from_fn(g.len(), g.len(), |a, b| f64::from(a == b) * lambda * g[a]);
        let mut whiten = Mat::<f64>::identity(g.len(), g.len());
        s.llt(Side::Lower).unwrap().L().solve_lower_triangular_in_place(&mut whiten);
        let eigen =
            (&whiten * &scatter * whiten.transpose()).self_adjoint_eigen(Side::Lower).unwrap();
        let a = unit(whiten.transpose() * eigen.U().subcols(g.len() - dim, dim));
        if instance_weights {
            lengths = (0..ns).map(|row| a.row(row).norm_l2()).collect();
            for row in 0..ns {
                g[row] = 1.0 / (lengths[row].powi(2) + f64::EPSILON).sqrt();
            }
        }
        let z = if mu.is_some() { unit(a.transpose() * &k) } else { a.transpose() * &k };
        let nearest = |t: usize| {
            (0..ns).min_by(|&a, &b| {
                (z.col(a) - z.col(t)).norm_l2().total_cmp(&(z.col(b) - z.col(t)).norm_l2())
            })
        };
        rounds.push((ns..n).map(|t| source.labels[nearest(t).unwrap()]).collect());
    }
    (rounds, lengths)
}

#[test]
fn solver_matches_dense_definition_in_every_round() {
    for (seed, kernel) in (0..).zip(["primal", "linear", "rbf", "primal", "linear", "rbf"]) {
        // The larger pair is large enough for the iterative eigensolver under the RBF kernel.
        let size = if seed < 3 { 30 } else { 120 };
        let source = generate_samples(seed, size, 0.0, 0.0);
        let target = generate_samples(seed + 100, size + 7, 1.5, 1.0);
        for (name, mu, weights) in [
            ("tca", None, [false; 2]),
            ("jda", Some(0.5), [false; 2]),
            ("bda", Some(0.8), [false; 2]),
            ("tjm", None, [false, true]),
            ("bdaitl", Some(0.3), [true; 2]),
        ] {
            let mut hyperparameters = json!({ "kernel": kernel, "dim": 4, "lambda": 0.3 });
            if name != "tca" {
                hyperparameters["rounds"] = 3.into();
            }
            if name.starts_with("bda") {
                hyperparameters["mu"] = mu.into();
            }
            let fitted = fit_method(name, hyperparameters, &source, &target);
            if kernel == "primal" && weights[1] {
                assert!(fitted.err().unwrap().to_string().contains("weights samples"));
                continue;
            }
            let fitted = fitted.unwrap();
            let (rounds, lengths) = solve_densely(&source, &target, kernel, mu, weights);
            assert_eq!(
                list_predictions(&fitted),
                rounds[..fitted.rounds.len()],
                "{name}, {kernel}"
            );
            let actual = fitted.instance_weights.unwrap_or_default();
            assert!(actual.len() == lengths.len(), "{name}, {kernel}");
            assert!(
                actual.iter().zip(lengths).all(|(a, b)| (a - b).abs() < 1e-7),
                "{name}, {kernel}"
            );
        }
    }
}

#[test]
fn bda_without_class_terms_equals_tca() {
    let source = generate_samples(0, 60, 0.0, 0.0);
    let target = generate_samples(1, 50, 1.5, 0.0);
    let first =
        |name| fit_method(name, json!({ "dim": 4, "rounds": 1 }), &source, &target).unwrap();
    assert_eq!(
        first("bda").weights_digest,
        fit_method("tca", json!({ "dim": 4 }), &source, &target).unwrap().weights_digest
    );
    let flat =
        fit_method("bda", json!({ "dim": 4, "mu": 0, "rounds": 3 }), &source, &target).unwrap();
    assert_eq!(list_predictions(&flat), vec![list_predictions(&first("jda")).remove(0); 3]);
}

/// The table is long enough to be factored in strips.
#[test]
fn primal_tca_with_large_lambda_equals_pca() {
    let unit = |mut data: LabeledSamples| {
        for row in data.values.chunks_mut(FEATURE_DIM) {
            let length = row.iter().map(|value| value * value).sum::<f64>().sqrt();
            for value in row.iter_mut() {
                *value /= length;
            }
        }
        data
    };
    let source = unit(generate_samples(0, 17_000, 0.0, 0.0));
    let target = unit(generate_samples(1, 300, 1.5, 0.0));
    let tca = fit_method(
        "tca",
        json!({ "kernel": "primal", "dim": 4, "lambda": 1e15 }),
        &source,
        &target,
    );
    assert_eq!(
        tca.unwrap().rounds,
        fit_method("pca", json!({ "dim": 4 }), &source, &target).unwrap().rounds
    );
}

#[test]
fn cached_decompositions_are_computed_once_and_preserve_results() {
    let data = [generate_samples(0, 70, 0.0, 0.0), generate_samples(1, 50, 1.5, 0.0)];
    let domains = data.each_ref().map(create_domain);
    let stack = DomainStack::new(domains.to_vec());
    for (from, to) in [(1, 0), (0, 1)] {
        for (name, hyperparameters) in list_method_configs() {
            let problem = AdaptationProblem::new(
                &stack,
                &domains[from..=from],
                data[from].labels.clone(),
                &domains[to],
            );
            let cached = create_shallow_registry()
                .fit(&create_term(name, hyperparameters.clone()), &problem)
                .unwrap();
            let separate = fit_method(name, hyperparameters, &data[from], &data[to]).unwrap();
            assert_eq!(
                (cached.weights_digest, cached.rounds),
                (separate.weights_digest, separate.rounds),
                "{name}"
            );
        }
    }
    assert_eq!(stack.count_decompositions(), 6, "three kernels, PCA, and MEDA in each direction");
}

#[test]
fn target_row_order_preserves_results() {
    let source = generate_samples(0, 60, 0.0, 0.0);
    let target = generate_samples(1, 50, 1.5, 0.0);
    let reversed = LabeledSamples {
        values: target.values.chunks(FEATURE_DIM).rev().flatten().copied().collect(),
        labels: Vec::new(),
    };
    for (name, hyperparameters) in list_method_configs() {
        let [forwards, mut backwards] = [&target, &reversed]
            .map(|target| fit_method(name, hyperparameters.clone(), &source, target).unwrap());
        for round in backwards.rounds.iter_mut() {
            round.predictions.reverse();
        }
        assert_eq!(
            (forwards.weights_digest, forwards.rounds),
            (backwards.weights_digest, backwards.rounds),
            "{name}"
        );
    }
}

#[test]
fn rank_deficient_data_fits_or_reports_its_rank() {
    // Five features, repeated or zero; a sample of zeros; copies; and more classes than the target
    // has different samples.
    let flatten = |mut data: LabeledSamples| {
        for row in data.values.chunks_mut(FEATURE_DIM) {
            for feature in 5..FEATURE_DIM {
                row[feature] = if feature < 9 { row[feature - 5] } else { 0.0 };
            }
        }
        data
    };
    let mut source = flatten(generate_samples(0, 40, 0.0, 0.0));
    source.values[..FEATURE_DIM].fill(0.0);
    source.labels = (0..40).map(|index| index % 8).collect();
    let target = LabeledSamples {
        values: flatten(generate_samples(1, 7, 1.0, 0.0)).values.repeat(2),
        labels: Vec::new(),
    };
    for (name, mut hyperparameters) in list_method_configs() {
        let fitted = fit_method(name, hyperparameters.clone(), &source, &target).unwrap();
        assert!(fitted.instance_weights.iter().flatten().all(|weight| weight.is_finite()));
        assert!(
            list_predictions(&fitted)
                .iter()
                .all(|round| round.len() == 14 && round[..7] == round[7..]),
            "{name}"
        );
        if name != "nn" && hyperparameters["kernel"] != "rbf" {
            for dim in [6, 500] {
                hyperparameters["dim"] = dim.into();
                let message = fit_method(name, hyperparameters.clone(), &source, &target)
                    .err()
                    .unwrap()
                    .to_string();
                assert!(
                    message.contains("above the rank of the data, which is 5"),
                    "{name}: {message}"
                );
            }
        }
    }
}

#[test]
fn auto_balance_rises_with_conditional_shift() {
    let source = generate_samples(0, 400, 0.0, 0.0);
    let mu = |shift, class_shift| {
        let fitted = fit_method(
            "bda",
            json!({ "dim": 4, "mu": "auto", "rounds": 2 }),
            &source,
            &generate_samples(1, 400, shift, class_shift),
        );
        fitted.unwrap().rounds[1].mu.unwrap()
    };
    let marginal_mu = mu(2.0, 0.0);
    let by_class = mu(0.0, 3.0);
    assert!((0.45..0.55).contains(&marginal_mu), "{marginal_mu}, {by_class}");
    assert!(by_class > 0.75, "{marginal_mu}, {by_class}");
}

#[test]
fn nearest_neighbor_tie_selects_first_source_row() {
    let row = |first: f64| [&[first][..], &[0.0; FEATURE_DIM - 1]].concat();
    for order in [[1.0, -1.0], [-1.0, 1.0]] {
        let source = LabeledSamples { values: order.map(row).concat(), labels: vec![1, 0] };
        let fitted = fit_method(
            "nn",
            json!({}),
            &source,
            &LabeledSamples { values: row(0.0), labels: Vec::new() },
        );
        assert_eq!(list_predictions(&fitted.unwrap()), [[1]]);
    }
}

#[test]
fn z_score_ignores_constant_feature() {
    let labels = |constant: f64| {
        let [source, target] = [(0, 0.0), (1, constant)].map(|(seed, constant)| {
            let mut data = generate_samples(seed, 30, 0.0, 0.0);
            for value in data.values.iter_mut().step_by(FEATURE_DIM) {
                *value = constant;
            }
            Arc::new(
                FeatureDomain::new(
                    &data.values,
                    FEATURE_DIM,
                    &[PreprocessingStep::ZScore, PreprocessingStep::UnitLength],
                )
                .unwrap(),
            )
        });
        let stack = DomainStack::new(vec![source.clone(), target.clone()]);
        let sources = [source];
        let problem = AdaptationProblem::new(
            &stack,
            &sources,
            generate_samples(0, 30, 0.0, 0.0).labels,
            &target,
        );
        list_predictions(
            &create_shallow_registry()
                .fit(&create_term("pca", json!({ "dim": 2 })), &problem)
                .unwrap(),
        )
    };
    assert_eq!(labels(0.1), labels(0.0));
    assert!(FeatureDomain::new(&[1.0, -2.0], 2, &[PreprocessingStep::SumToOne]).is_err());
}

#[test]
fn only_pairwise_kernels_need_quadratic_memory() {
    let estimate_bytes = |name, hyperparameters| {
        create_shallow_registry()
            .estimate_cost(
                &create_term(name, hyperparameters),
                ProblemShape { sample_count: 100_000, feature_dim: 256, class_count: 10 },
            )
            .unwrap()
            .peak_bytes()
    };
    assert!(estimate_bytes("jda", json!({ "kernel": "primal" })) < 2 << 30);
    assert!(estimate_bytes("bdaitl", json!({})) < 2 << 30);
    assert!(estimate_bytes("jda", json!({ "kernel": "rbf" })) > 80 << 30);
    assert!(estimate_bytes("meda", json!({})) > 80 << 30);
}
