//! The terms of the Office-31 suites.

use super::*;

/// DAN's MMD, with ρ taken from `pooled`.
fn compute_adaptive_mmd(x: &Rows, y: &Rows, pooled: &Rows) -> f64 {
    let squared =
        |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let rho = mean(pooled.iter().flat_map(|a| pooled.iter().map(|b| squared(a, b))));
    compute_mmd(x, y, &[0.125, 0.25, 0.5, 1.0, 2.0].map(|alpha| 1.0 / (2.0 * alpha * rho)))
}

fn generate_pair() -> Vec<Rows> {
    generate_domains(0, 4, 3.0)[..2].to_vec()
}

fn compute_entropy(probabilities: &[f64]) -> f64 {
    -probabilities.iter().map(|p| p * p.ln()).sum::<f64>()
}

#[test]
fn dan_matches_scalar_loops_with_detached_bandwidth() {
    let loss = |domains: &[Rows]| {
        compute_adaptive_mmd(&domains[0], &domains[1], &generate_pair().concat())
    };
    let actual = evaluate_loss("dan", json!({}), &generate_pair(), true, 0.0);
    assert_near(actual.value, loss(&generate_pair()), 1e-4);
    assert_gradient(&actual.gradient, &generate_pair(), 1.0, loss);
}

#[test]
fn hafn_matches_a_worked_example() {
    // Mean norms of 7.5 and 13.
    let domains = [vec![vec![3.0, 4.0], vec![6.0, 8.0]], vec![vec![5.0, 12.0]; 2]];
    assert_near(
        evaluate_loss("hafn", json!({}), &domains, true, 0.0).value,
        0.05 * (17.5 * 17.5 + 144.0),
        1e-6,
    );
}

#[test]
fn safn_has_constant_value_and_increases_norms() {
    let domains = generate_pair();
    type TargetNormFn = fn(f64) -> f64;
    let cases: [(Value, TargetNormFn); 3] = [
        (json!({ "step": 0.5 }), |norm| norm + 0.5),
        (json!({ "radius": 2.5 }), |norm| (norm + 1.0).min(2.5)),
        (json!({ "radius": 2.5, "terminal": "floor" }), |norm| (norm + 1.0).max(2.5)),
    ];
    assert_near(
        evaluate_loss("safn", cases[0].0.clone(), &domains, true, 0.0).value,
        2.0 * 0.05 * 0.25,
        1e-5,
    );
    for (hyperparameters, target_norm) in cases {
        let loss =
            |moved: &[Rows]| {
                0.05 * mean(moved[0].iter().zip(&domains[0]).map(|(row, fixed)| {
                    (compute_norm(row) - target_norm(compute_norm(fixed))).powi(2)
                }))
            };
        assert_gradient(
            &evaluate_loss("safn", hyperparameters, &domains, true, 0.0).gradient,
            &domains,
            1.0,
            loss,
        );
    }
}

#[test]
fn entropy_and_mcc_match_their_definitions_on_the_target() {
    let domains = generate_pair();
    let target = &generate_pair()[1];
    let actual = |name| evaluate_loss(name, json!({}), &domains, true, 0.0).value;
    assert_near(
        actual("entropy"),
        0.1 * mean(target.iter().map(|row| compute_entropy(&softmax(row)))),
        1e-5,
    );

    let tempered: Rows = target
        .iter()
        .map(|row| softmax(&row.iter().map(|x| x / 2.5).collect::<Vec<_>>()))
        .collect();
    let entry = |a: usize, b: usize| {
        tempered.iter().map(|p| p[a] * (1.0 + (-compute_entropy(p)).exp()) * p[b]).sum::<f64>()
    };
    let off_diagonal = |a: usize| {
        (0..4).filter(|&b| b != a).map(|b| entry(a, b)).sum::<f64>()
            / (0..4).map(|b| entry(a, b)).sum::<f64>()
    };
    assert_near(actual("mcc"), mean((0..4).map(off_diagonal)), 1e-5);
}

/// The discriminator's cross-entropy on the rows of equally large domains.
fn compute_discriminator_loss(
    actual: &LossEvaluation,
    name: &str,
    batch_norm: bool,
    rows: Rows,
) -> f64 {
    let normalize = |rows: Rows| -> Rows {
        let standard = |column: usize, value: f64| {
            let center = mean(rows.iter().map(|row| row[column]));
            (value - center)
                / (mean(rows.iter().map(|row| (row[column] - center).powi(2))) + 1e-5).sqrt()
        };
        rows.iter()
            .map(|row| {
                row.iter().enumerate().map(|(column, &value)| standard(column, value)).collect()
            })
            .collect()
    };
    let layer = |rows, index| {
        let dense = actual.apply_linear(&format!("{name}.{index}"), &rows);
        relu(if batch_norm { normalize(dense) } else { dense })
    };
    compute_risk(&actual.apply_linear(&format!("{name}.2"), &(0..2).fold(rows, layer)), |row| {
        row / 6
    })
}

#[test]
fn dann_reverses_and_ramps_discriminator_gradient() {
    let domains = generate_domains(0, 4, 2.0);
    for batch_norm in [false, true] {
        let actual = evaluate_loss(
            "dann",
            json!({ "lambda": 0.5, "hidden": 16, "batch_norm": batch_norm }),
            &domains,
            true,
            0.1,
        );
        let loss = |domains: &[Rows]| {
            0.5 * compute_discriminator_loss(&actual, "dann", batch_norm, domains.concat())
        };
        assert_near(actual.value, loss(&domains), 1e-5);
        // 2 / (1 + e^-1) - 1.
        assert_gradient(&actual.gradient, &domains, -0.462_117_157, loss);
    }
}

#[test]
fn cdan_discriminates_outer_products_with_detached_probabilities() {
    let actual = evaluate_loss("cdan", json!({ "hidden": 16 }), &generate_pair(), true, 0.05);
    let loss = |domains: &[Rows]| {
        let outer = |(row, fixed): (Vec<f64>, Vec<f64>)| {
            softmax(&fixed).iter().flat_map(|p| row.iter().map(move |x| p * x)).collect()
        };
        compute_discriminator_loss(
            &actual,
            "cdan",
            true,
            domains.concat().into_iter().zip(generate_pair().concat()).map(outer).collect(),
        )
    };
    assert_near(actual.value, loss(&generate_pair()), 1e-5);
    assert_gradient(&actual.gradient, &generate_pair(), -0.462_117_157, loss);
}

#[test]
fn each_part_of_aw_mspda_matches_scalar_loops() {
    let domains = generate_domains(3, 2, 3.0);
    let actual = evaluate_loss("aw-mspda", json!({ "width": 8, "class": 1 }), &domains, true, 0.1);
    let branch = |part: &str, k: usize, domain: usize| {
        relu(actual.apply_linear(&format!("aw-mspda.{k}.{part}"), &domains[domain]))
    };
    let concatenate_branches = |k, domain| -> Rows {
        branch("invariant", k, domain)
            .into_iter()
            .zip(branch("private", k, domain))
            .map(|(c, p)| [c, p].concat())
            .collect()
    };
    let logits = |k, domain| {
        actual.apply_linear(&format!("aw-mspda.{k}.fc"), &branch("invariant", k, domain))
    };
    let compute_distance = |x: Rows, y: Rows| compute_adaptive_mmd(&x, &y, &[&x[..], &y].concat());
    let pseudo =
        |row: usize| {
            argmax(&[0, 1].map(|get_row_class| {
                (0..2).map(|k| softmax(&logits(k, 2)[row])[get_row_class]).sum()
            }))
        };
    let by_class = |k: usize| {
        let members = |domain: usize, label: &dyn Fn(usize) -> usize, class_index| -> Rows {
            (0..6)
                .filter(|&row| label(row) == class_index)
                .map(|row| concatenate_branches(k, domain)[row].clone())
                .collect()
        };
        let common_classes = (0..2)
            .map(|class_index| {
                (members(k, &get_row_class, class_index), members(2, &pseudo, class_index))
            })
            .filter(|(_, y)| !y.is_empty());
        mean(common_classes.map(|(x, y)| {
            compute_adaptive_mmd(
                &x,
                &y,
                &[concatenate_branches(k, k), concatenate_branches(k, 2)].concat(),
            )
        }))
    };
    let ramp = 0.462_117_157;
    let expected = [
        mean((0..2).map(|k| compute_risk(&logits(k, k), get_row_class))),
        0.1 * (0..2)
            .map(|k| {
                compute_risk(
                    &actual.apply_linear("aw-mspda.domain", &branch("private", k, k)),
                    |_| k,
                )
            })
            .sum::<f64>(),
        ramp * compute_distance(branch("invariant", 0, 0), branch("invariant", 1, 1)),
        ramp * mean((0..4).map(|index| {
            compute_distance(
                concatenate_branches(index / 2, index / 2),
                concatenate_branches(index % 2, 2),
            )
        })),
        -ramp * compute_distance(branch("private", 0, 0), branch("private", 1, 1)),
        ramp * mean((0..2).map(by_class)),
    ];
    assert_eq!(actual.parts.len(), expected.len());
    for (&part, expected) in actual.parts.iter().zip(expected) {
        assert_near(part, expected, 1e-4);
    }
}
