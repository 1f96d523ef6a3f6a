//! The label-free scores of predictions that are simple enough to compute by hand.

use faer::Mat;
use shiftbench_analysis::{compute_label_free_scores, softmax_columns};
use shiftbench_core::SelectionCriterion;

#[test]
fn scores_match_worked_examples() {
    let ln = f64::ln;
    // Six samples of two classes. A neighbour with other predictions weighs only e^-20.
    let confident = Mat::from_fn(2, 6, |class, sample| f64::from(class == sample % 2));
    let collapsed = Mat::from_fn(2, 6, |class, _| f64::from(class == 0));
    let undecided = softmax_columns(Mat::full(2, 6, 1000.0));
    for (probabilities, expected) in [
        (confident, [0.0, ln(2.0), 1.0, ln(2.0)]),
        (collapsed, [0.0, 0.0, 0.5f64.sqrt(), ln(5.0)]),
        (undecided, [ln(2.0), 0.0, 0.5, ln(5.0)]),
    ] {
        let actual = compute_label_free_scores(probabilities.as_ref());
        for (criterion, expected) in SelectionCriterion::LABEL_FREE.iter().zip(expected) {
            assert!((actual[criterion] - expected).abs() < 1e-6, "{criterion}: {actual:?}");
        }
    }
}
