//! Paired t tests, and Holm's correction for multiple comparisons.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The family-wise error rate.
pub const SIGNIFICANCE_LEVEL: f64 = 0.05;
/// Two seeds give one degree of freedom, and two equal differences would give p = 0.
pub const MIN_SEED_COUNT: usize = 3;

/// A mean of paired differences.
#[derive(Clone, Copy, Debug)]
pub struct PairedDifference {
    pub mean: f64,
    standard_error: f64,
    degrees_of_freedom: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Better,
    Worse,
    Inconclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct TestResult {
    pub mean: f64,
    /// The confidence interval, which excludes 0 exactly when the verdict is conclusive.
    pub interval: [f64; 2],
    /// Adjusted by Holm's method.
    pub p_value: f64,
    pub verdict: Verdict,
}

impl PairedDifference {
    /// Returns `None` if there are fewer than [`MIN_SEED_COUNT`] differences.
    pub fn from_seeds(differences: Vec<f64>) -> Option<Self> {
        if differences.len() < MIN_SEED_COUNT {
            return None;
        }
        Self::from_strata(&[differences])
    }

    /// Estimates the sum of the means of independent strata. Returns `None` if one has a single value.
    pub fn from_strata(strata: &[Vec<f64>]) -> Option<Self> {
        let mut total = 0.0;
        let mut variance = 0.0;
        let mut degrees_of_freedom = 0.0;
        for values in strata {
            if values.len() < 2 {
                return None;
            }
            let count = values.len() as f64;
            let mean = values.iter().sum::<f64>() / count;
            total += mean;
            variance += values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
                / (count - 1.0)
                / count;
            degrees_of_freedom += count - 1.0;
        }
        Some(Self { mean: total, standard_error: variance.sqrt(), degrees_of_freedom })
    }

    /// Returns the two-sided p-value.
    pub fn compute_p_value(&self) -> f64 {
        // Equal accuracies can have averages that differ by rounding.
        match (self.mean.abs() < 1e-9, self.standard_error == 0.0) {
            (true, _) => 1.0,
            (false, true) => 0.0,
            (false, false) => {
                2.0 * self.create_distribution().sf(self.mean.abs() / self.standard_error)
            }
        }
    }

    /// Returns the interval that misses the true mean with probability `level`.
    pub fn compute_interval(&self, level: f64) -> [f64; 2] {
        let half_width =
            self.standard_error * self.create_distribution().inverse_cdf(1.0 - level / 2.0);
        [self.mean - half_width, self.mean + half_width]
    }

    fn create_distribution(&self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).expect("there is a degree of freedom")
    }
}

/// Applies Holm's step-down procedure. Each interval has the level at which the procedure tested
/// it, or at which the procedure stopped.
pub fn apply_holm_correction(tests: &[PairedDifference]) -> Vec<TestResult> {
    let mut ranked_tests: Vec<(usize, f64)> =
        tests.iter().map(PairedDifference::compute_p_value).enumerate().collect();
    ranked_tests.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let mut results = BTreeMap::new();
    let mut p_value = 0.0f64;
    let mut unrejected_count = tests.len();
    for (rank, (index, raw_p_value)) in ranked_tests.into_iter().enumerate() {
        let test = tests[index];
        p_value = p_value.max(raw_p_value * (tests.len() - rank) as f64).min(1.0);
        let verdict = match (p_value < SIGNIFICANCE_LEVEL, test.mean > 0.0) {
            (false, _) => Verdict::Inconclusive,
            (true, true) => Verdict::Better,
            (true, false) => Verdict::Worse,
        };
        let interval = test.compute_interval(SIGNIFICANCE_LEVEL / unrejected_count as f64);
        results.insert(index, TestResult { mean: test.mean, interval, p_value, verdict });
        if verdict != Verdict::Inconclusive {
            unrejected_count -= 1;
        }
    }
    results.into_values().collect()
}
