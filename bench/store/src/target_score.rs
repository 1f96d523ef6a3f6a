//! The comparison of predictions with labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shiftbench_core::{Digest, compute_mean};

/// A run has collapsed if one class has at least this fraction of the predictions...
const COLLAPSE_MIN_PREDICTED_FRACTION: f64 = 0.95;
/// ...and less than this fraction of the labels.
const COLLAPSE_MAX_LABEL_FRACTION: f64 = 0.8;

/// The result of one checkpoint on the target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetScore {
    /// In percent; `None` if the target has no labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    #[serde(rename = "samples")]
    pub sample_count: usize,
    /// The digest of the predicted classes.
    pub predictions: Digest,
    /// A hexadecimal bit mask of the correct samples. Each byte starts at its lowest bit.
    pub correct: String,
    /// Whether one class has at least 95% of the predictions but less than 80% of the samples.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub collapsed: bool,
    /// The nonzero entries of the confusion matrix: true class, predicted class and count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confusion: Vec<[usize; 3]>,
    /// The predicted classes. Stored only if the target has no labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub predicted: Vec<usize>,
    /// The probability of each of `predicted` in thousandths, if the method gives probabilities.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub confidence: Vec<u16>,
}

impl TargetScore {
    /// `labels` is empty for an unlabeled target, and `predictions` is empty without a target.
    pub fn new(predictions: &[usize], confidence: &[f64], labels: &[usize]) -> Self {
        let mut score = Self {
            sample_count: predictions.len(),
            predictions: predictions.iter().map(|&class| (class as u64).to_le_bytes()).collect(),
            ..Self::default()
        };
        if labels.is_empty() {
            score.predicted = predictions.into();
            score.confidence = confidence
                .iter()
                .map(|probability| (1000.0 * probability).round() as u16)
                .collect();
            return score;
        }

        let mut correct_mask = vec![0u8; predictions.len().div_ceil(8)];
        let mut confusion = BTreeMap::<[usize; 2], usize>::new();
        for (index, (&label, &predicted)) in labels.iter().zip(predictions).enumerate() {
            correct_mask[index / 8] |= u8::from(label == predicted) << (index % 8);
            *confusion.entry([label, predicted]).or_default() += 1;
        }
        score.accuracy = Some(compute_accuracy(predictions, labels));
        score.correct = hex::encode(correct_mask);
        score.collapsed = has_collapsed(predictions, labels);
        score.confusion = confusion
            .into_iter()
            .map(|([label, predicted], count)| [label, predicted, count])
            .collect();
        score
    }

    /// Iterates over whether each sample was predicted correctly.
    pub fn decode_correct_mask(&self) -> impl Iterator<Item = bool> {
        let bytes = hex::decode(&self.correct).unwrap_or_default();
        let bits = bytes.into_iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
        bits.take(self.sample_count)
    }

    /// Returns the mean recall of the target's classes in percent; `None` for a format 1 record.
    pub fn compute_balanced_accuracy(&self) -> Option<f64> {
        let mut recalls = Vec::new();
        for class_entries in self.confusion.chunk_by(|a, b| a[0] == b[0]) {
            let mut correct_count = 0;
            let mut sample_count = 0;
            for &[label, predicted, count] in class_entries {
                sample_count += count;
                if label == predicted {
                    correct_count = count;
                }
            }
            recalls.push(100.0 * correct_count as f64 / sample_count as f64);
        }
        (!recalls.is_empty()).then(|| compute_mean(recalls))
    }
}

fn has_collapsed(predictions: &[usize], labels: &[usize]) -> bool {
    // A class with more than half of the predictions is their median.
    let median_class = *predictions.to_vec().select_nth_unstable(predictions.len() / 2).1;
    let compute_fraction = |classes: &[usize]| {
        classes.iter().filter(|&&class| class == median_class).count() as f64 / classes.len() as f64
    };
    compute_fraction(predictions) >= COLLAPSE_MIN_PREDICTED_FRACTION
        && compute_fraction(labels) < COLLAPSE_MAX_LABEL_FRACTION
}

/// Returns the accuracy in percent.
pub fn compute_accuracy(predictions: &[usize], labels: &[usize]) -> f64 {
    assert_eq!(predictions.len(), labels.len(), "expected one prediction per label");
    let correct_count =
        predictions.iter().zip(labels).filter(|(predicted, label)| predicted == label).count();
    100.0 * correct_count as f64 / labels.len() as f64
}
