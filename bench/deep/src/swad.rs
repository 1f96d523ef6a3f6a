//! Dense weight averaging (SWAD; Cha et al., NeurIPS 2021).
//!
//! Training is divided into segments, and the source-validation loss is measured after each. The
//! average covers every step of the segments in the valley of that loss.

use std::ops::Range;

use anyhow::Result;
use burn::tensor::{Device, Tensor};
use shiftbench_config::{SwadMode, TrainConfig};
use shiftbench_nn::CheckpointFile;

const START_PATIENCE: usize = 3;
const END_PATIENCE: usize = 6;
const LOSS_TOLERANCE: f64 = 0.3;

/// Returns the indices of the segments to average.
///
/// The valley starts at the first loss that is the minimum of a window of `START_PATIENCE`. It
/// ends where `END_PATIENCE` consecutive losses exceed that window's mean by `LOSS_TOLERANCE`.
/// Until it starts, it is the last segment.
pub fn find_valley(losses: &[f64]) -> Range<usize> {
    let starts_with_minimum = |window: &[f64]| window.iter().all(|&loss| window[0] <= loss);
    let Some(start) = losses.windows(START_PATIENCE).position(starts_with_minimum) else {
        return losses.len().saturating_sub(1)..losses.len();
    };
    let window_sum: f64 = losses[start..][..START_PATIENCE].iter().sum();
    let threshold = (1.0 + LOSS_TOLERANCE) * window_sum / START_PATIENCE as f64;
    let ends_valley =
        |&index: &usize| losses[index..].iter().take(END_PATIENCE).all(|&loss| loss > threshold);
    start..(start + 1..losses.len()).find(ends_valley).unwrap_or(losses.len())
}

/// The sum of the weights after each of `step_count` steps.
#[derive(Clone, Default)]
struct WeightSumSegment {
    sums: Vec<Tensor<1>>,
    step_count: usize,
}

impl WeightSumSegment {
    fn merge_segment(&mut self, other: Self) {
        if self.step_count == 0 {
            self.sums = other.sums;
        } else if other.step_count > 0 {
            let sums = std::mem::take(&mut self.sums);
            self.sums =
                sums.into_iter().zip(other.sums).map(|(left, right)| left + right).collect();
        }
        self.step_count += other.step_count;
    }
}

#[derive(Default)]
pub(crate) struct WeightAverager {
    /// The segments that are in the average regardless of later losses.
    committed: WeightSumSegment,
    current: WeightSumSegment,
    /// The latest segments, which later losses may still include or exclude.
    pending: Vec<WeightSumSegment>,
    validation_losses: Vec<f64>,
}

impl WeightAverager {
    /// Adds the weights after `global_step` steps, and returns whether a segment ends there.
    pub fn observe_step(
        &mut self,
        train: &TrainConfig,
        global_step: usize,
        get_weights: impl FnOnce() -> Vec<Tensor<1>>,
    ) -> bool {
        let segment = match train.swad {
            SwadMode::Valley => &mut self.current,
            SwadMode::SecondHalf if global_step > train.steps() / 2 => &mut self.committed,
            SwadMode::SecondHalf | SwadMode::Off => return false,
        };
        segment.merge_segment(WeightSumSegment { sums: get_weights(), step_count: 1 });
        // The paper's segments of 100 steps would leave a short run without a valley.
        let segment_length = (train.steps() / 20).clamp(1, 100);
        train.swad == SwadMode::Valley
            && (global_step.is_multiple_of(segment_length) || global_step == train.steps())
    }

    pub fn end_segment(&mut self, validation_loss: f64) {
        self.validation_losses.push(validation_loss);
        self.pending.push(std::mem::take(&mut self.current));
        if self.pending.len() == END_PATIENCE {
            let oldest = self.pending.remove(0);
            let oldest_index = self.validation_losses.len() - END_PATIENCE;
            if find_valley(&self.validation_losses).contains(&oldest_index) {
                self.committed.merge_segment(oldest);
            }
        }
    }

    /// Returns the average as if training ended now, or `None` if it covers no step yet.
    pub fn compute_average(&self) -> Option<Vec<Tensor<1>>> {
        let valley = find_valley(&self.validation_losses);
        let first_pending_index = self.validation_losses.len() - self.pending.len();
        let mut total = self.committed.clone();
        for (index, segment) in (first_pending_index..).zip(&self.pending) {
            if valley.contains(&index) {
                total.merge_segment(segment.clone());
            }
        }
        (total.step_count > 0)
            .then(|| total.sums.into_iter().map(|sum| sum / total.step_count as f64).collect())
    }

    pub fn save_state(&self, checkpoint: &mut CheckpointFile) -> Result<()> {
        let mut step_counts = Vec::new();
        for (index, segment) in
            [&self.committed, &self.current].into_iter().chain(&self.pending).enumerate()
        {
            checkpoint.insert_tensors(&format!("swad.{index}"), &segment.sums);
            step_counts.push(segment.step_count);
        }
        checkpoint.insert_metadata("swad.step_counts", &step_counts)?;
        checkpoint.insert_metadata("swad.losses", &self.validation_losses)
    }

    pub fn load_state(checkpoint: &mut CheckpointFile, device: &Device) -> Result<Self> {
        let step_counts: Vec<usize> = checkpoint.get_metadata("swad.step_counts")?;
        let validation_losses = checkpoint.get_metadata("swad.losses")?;
        let mut segments =
            step_counts.into_iter().enumerate().map(|(index, step_count)| WeightSumSegment {
                sums: checkpoint.take_tensors(&format!("swad.{index}"), device),
                step_count,
            });
        let committed = segments.next().unwrap_or_default();
        let current = segments.next().unwrap_or_default();
        Ok(Self { committed, current, pending: segments.collect(), validation_losses })
    }
}
