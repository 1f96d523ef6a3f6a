//! Decides whether a repeated run reproduces its record.

use shiftbench_store::RunRecord;

pub struct ReproductionCheck {
    pub is_reproduced: bool,
    pub explanation: String,
}

pub fn check_reproduction(expected: &RunRecord, actual: &RunRecord) -> ReproductionCheck {
    let (is_reproduced, mut explanation) = compare_outcomes(expected, actual);
    if !is_reproduced {
        explanation.insert_str(0, "DIFFERS: ");
    }
    if expected.key.code != actual.key.code {
        explanation += " (the record is from other code)";
    }
    ReproductionCheck { is_reproduced, explanation }
}

fn compare_outcomes(expected: &RunRecord, actual: &RunRecord) -> (bool, String) {
    let (Some(expected_output), Some(actual_output)) = (expected.output(), actual.output()) else {
        let [before, after] = [expected, actual]
            .map(|record| record.failure().map_or("it finished", |failure| &failure.cause));
        if before == after {
            return (true, format!("it fails as before: {after}"));
        }
        return (false, format!("before, {before}; now, {after}"));
    };
    if expected_output.digest == actual_output.digest {
        return (true, "the bits match".into());
    }
    let [expected_score, actual_score] = [expected_output, actual_output]
        .map(|output| &output.checkpoints[output.checkpoints.len() - 1].target);
    let (Some(expected_accuracy), Some(actual_accuracy)) =
        (expected_score.accuracy, actual_score.accuracy)
    else {
        return (false, "the bits changed, and there is no accuracy to compare".into());
    };
    let accuracies = format!("the accuracy was {expected_accuracy:.2} and is {actual_accuracy:.2}");
    if expected.key.platform == actual.key.platform {
        return (false, format!("the bits changed; {accuracies}"));
    }

    // Shallow methods on tables agree to one sample. Other runs get three standard errors of the
    // difference between two independent tests of this size.
    let sample_count = expected_score.sample_count as f64;
    let mut tolerance = 100.0 / sample_count;
    if expected.key.platform.library != "faer" {
        let fraction = expected_accuracy / 100.0;
        tolerance =
            tolerance.max(300.0 * (2.0 * fraction * (1.0 - fraction) / sample_count).sqrt());
    }
    let is_within_tolerance = (actual_accuracy - expected_accuracy).abs() <= tolerance + 1e-9;
    let relation = if is_within_tolerance { "within" } else { "beyond" };
    let explanation = format!(
        "the record is from another platform, so the bits need not match; {accuracies}, {relation} {tolerance:.2} points"
    );
    (is_within_tolerance, explanation)
}
