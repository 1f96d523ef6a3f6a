//! Significance tests, confidence intervals and their error rates.

use rand::RngExt;
use rand_distr::StandardNormal;
use shiftbench_analysis::{PairedDifference, Verdict, apply_holm_correction};
use shiftbench_core::RngStream;

fn create_cases() -> [PairedDifference; 4] {
    let samples = [vec![1.0; 9], vec![-1.0; 3], vec![0.0; 88]].concat();
    let all = [
        vec![1.0, 2.0, 3.0],
        vec![0.4, -0.2, 0.9, 0.1, 0.5],
        vec![-3.1, -2.7, -3.4, -2.2, -2.9, -3.3, -1.9, -2.8],
        samples,
    ];
    all.map(|differences| PairedDifference::from_seeds(differences).unwrap())
}

/// From SciPy's `ttest_1samp(differences, 0)` and its `confidence_interval`.
const SCIPY: [(f64, [f64; 2]); 4] = [
    (7.417990022745e-02, [-0.4841377118, 4.4841377118]),
    (1.415802635228e-01, [-0.1764486430, 0.8564486430]),
    (1.296488948066e-06, [-3.2217655361, -2.3532344639]),
    (8.324862524496e-02, [-0.0080374532, 0.1280374532]),
];

#[test]
fn p_values_and_intervals_match_scipy() {
    for (case, (p, interval)) in create_cases().iter().zip(SCIPY) {
        assert!((case.compute_p_value() / p - 1.0).abs() < 1e-8, "{}", case.compute_p_value());
        assert!(
            case.compute_interval(0.05).iter().zip(interval).all(|(a, b)| (a - b).abs() < 1e-6),
            "{:?}",
            case.compute_interval(0.05)
        );
    }
    assert!(PairedDifference::from_seeds(vec![1.0, 1.1]).is_none());
}

#[test]
fn holm_correction_is_monotonic() {
    let [a, _, c, _] = SCIPY.map(|(p, _)| p);
    for (results, p) in
        apply_holm_correction(&create_cases()).iter().zip([3.0 * a, 3.0 * a, 4.0 * c, 3.0 * a])
    {
        assert!((results.p_value / p - 1.0).abs() < 1e-8, "{results:?}");
    }
}

/// Ten methods against one baseline, with five seeds. The first has this gain, in standard
/// deviations of the paired difference.
fn simulate_verdicts(trial: usize, gain: f64) -> Vec<Verdict> {
    let mut rng = RngStream::Method.create_rng(0, trial, "");
    let mut seeds = || [(); 5].map(|()| rng.sample::<f64, _>(StandardNormal) / 2f64.sqrt());
    let baseline = seeds();
    let method = |index| {
        let accuracies = seeds().map(|noise| noise + if index == 0 { gain } else { 0.0 });
        PairedDifference::from_seeds(
            accuracies
                .iter()
                .zip(baseline)
                .map(|(accuracy, baseline_accuracy)| accuracy - baseline_accuracy)
                .collect(),
        )
        .unwrap()
    };
    let results = apply_holm_correction(&(0..10).map(method).collect::<Vec<_>>());
    assert!(results.iter().all(|result| (result.interval[0] * result.interval[1] > 0.0)
        == (result.verdict != Verdict::Inconclusive)));
    results.into_iter().map(|result| result.verdict).collect()
}

#[test]
fn false_positive_rate_is_bounded_and_power_is_high() {
    let measure_rate = |has_verdict: &dyn Fn(usize) -> bool| {
        (0..2000).filter(|&trial| has_verdict(trial)).count() as f64 / 2000.0
    };
    let false_alarms = measure_rate(&|trial| {
        simulate_verdicts(trial, 0.0).iter().any(|&verdict| verdict != Verdict::Inconclusive)
    });
    let power = measure_rate(&|trial| simulate_verdicts(trial, 4.0)[0] == Verdict::Better);
    println!("false alarms {false_alarms}, power {power}");
    assert!((0.02..0.06).contains(&false_alarms));
    assert!(power >= 0.8);
}
