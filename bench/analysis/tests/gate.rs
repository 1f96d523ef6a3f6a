//! The gate's tolerances, on synthetic runs.

use shiftbench_analysis::{ActualResult, evaluate_gate};
use shiftbench_core::Digest;
use shiftbench_store::{BaselineRun, NoiseEstimate};

/// Four seeds of 1,000 samples. If `is_noisy`, perturbations change their accuracy by 0.5 points.
fn create_baseline(is_noisy: bool) -> Vec<BaselineRun> {
    let losses = |value| [("erm".to_owned(), vec![value])].into();
    let run = |seed: u64| BaselineRun {
        method: "<erm>".into(),
        task: "a".into(),
        seed,
        digest: Digest::hash_bytes(""),
        accuracy: 50.0,
        sample_count: 1000,
        first_losses: losses(2.0),
        noise: is_noisy.then(|| NoiseEstimate {
            accuracy: vec![0.0, if seed < 2 { 0.5 } else { -0.5 }],
            first_losses: losses(0.01),
        }),
    };
    (0..4).map(run).collect()
}

fn passes_gate(is_noisy: bool, exact: bool, change: impl Fn(&mut Vec<BaselineRun>)) -> bool {
    let mut runs_now = create_baseline(is_noisy);
    change(&mut runs_now);
    let to_actual_result = |run: BaselineRun| ActualResult {
        method: run.method.clone(),
        task: run.task.clone(),
        seed: run.seed,
        outcome: Some(run).filter(|run| !run.accuracy.is_nan()).ok_or("diverged".into()),
    };
    evaluate_gate(
        &create_baseline(is_noisy),
        |_| true,
        &runs_now.into_iter().map(to_actual_result).collect::<Vec<_>>(),
        exact,
    )
    .has_passed()
}

#[test]
fn mean_has_smaller_tolerance_than_one_run() {
    for (accuracy_change, runs, expected) in
        [(-0.9, 4, true), (-1.1, 4, false), (1.1, 4, false), (-2.9, 1, true), (-3.1, 1, false)]
    {
        assert_eq!(
            passes_gate(true, false, |runs_now| runs_now[..runs]
                .iter_mut()
                .for_each(|run| run.accuracy += accuracy_change)),
            expected,
            "{accuracy_change} × {runs}"
        );
    }
}

#[test]
fn deterministic_run_has_tolerance_of_one_sample() {
    assert!(passes_gate(false, false, |runs_now| runs_now[0].accuracy -= 0.1));
    assert!(!passes_gate(false, false, |runs_now| runs_now[0].accuracy -= 0.2));
}

#[test]
fn checks_first_losses_always_and_digests_only_if_exact() {
    let loss = |value| {
        move |runs_now: &mut Vec<BaselineRun>| {
            drop(runs_now[0].first_losses.insert("erm".into(), vec![value]))
        }
    };
    assert!(passes_gate(true, false, loss(2.04)));
    assert!(!passes_gate(true, false, loss(2.06)));
    let change_digest =
        |runs_now: &mut Vec<BaselineRun>| runs_now[0].digest = Digest::hash_bytes("other");
    assert!(passes_gate(true, false, change_digest));
    assert!(!passes_gate(true, true, change_digest));
    assert!(passes_gate(true, true, |_| {}));
}

#[test]
fn fails_on_missing_new_or_failed_run() {
    assert!(!passes_gate(true, false, |runs_now| drop(runs_now.pop())));
    assert!(!passes_gate(true, false, |runs_now| runs_now
        .push(BaselineRun { seed: 9, ..runs_now[0].clone() })));
    assert!(!passes_gate(true, false, |runs_now| runs_now[0].accuracy = f64::NAN));
}
