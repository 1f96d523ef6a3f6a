//! Estimates the duration of a run, for `--dry-run`.

use anyhow::Result;
use burn::tensor::Device;
use shiftbench_config::DeepRunConfig;
use shiftbench_core::{NetworkInputs, time_after_warmup};

use crate::{
    learner::{Learner, TrainBatch},
    registry::DeepRegistry,
};

/// A linear model of the seconds that a network takes on a device.
#[derive(Clone, Copy)]
pub struct StepTimeEstimate {
    seconds_per_step: f64,
    /// The additional seconds of a step for each unit of `batch_size`.
    seconds_per_batch_row: f64,
    seconds_per_prediction: f64,
}

impl StepTimeEstimate {
    /// Times the run's first step with random weights, at two small batch sizes.
    pub fn measure(
        config: &DeepRunConfig,
        registry: &DeepRegistry,
        device: &Device,
    ) -> Result<Self> {
        let mut learner = Learner::new(config, registry, None, device)?;
        let source_count = config.source_count();
        let includes_target = registry.forwards_target(config)?;
        let domain_count = source_count + usize::from(includes_target);
        let image_size = config.model.trainable_backbone().map(|backbone| backbone.image_size);
        let small_size =
            image_size.map_or(16, |size| (200_000 / (size * size * domain_count)).max(2));
        let create_inputs = |sample_count: usize| match image_size {
            Some(size) => NetworkInputs::Pixels(vec![128; sample_count * size * size * 3]),
            None => NetworkInputs::Features(vec![1.0; sample_count * config.head_input_dim()]),
        };
        let [small_batch, large_batch] =
            [small_size, 3 * small_size].map(|batch_size| TrainBatch {
                sources: create_inputs(batch_size * source_count),
                labels: vec![0; batch_size * source_count],
                target: includes_target.then(|| create_inputs(batch_size)),
            });
        let [small_seconds, large_seconds] = [&small_batch, &large_batch]
            .map(|batch| time_after_warmup(|| drop(learner.train_step(0, batch).into_data())));
        let predict_seconds = time_after_warmup(|| {
            drop(learner.compute_features(&large_batch.sources, 0).into_data())
        });
        let seconds_per_batch_row =
            (large_seconds - small_seconds).max(0.0) / (2 * small_size) as f64;
        Ok(Self {
            seconds_per_step: (small_seconds - seconds_per_batch_row * small_size as f64).max(0.0),
            seconds_per_batch_row,
            seconds_per_prediction: predict_seconds / large_batch.labels.len() as f64,
        })
    }

    /// Returns the duration of a run that predicts `evaluated_sample_count` samples per checkpoint.
    pub fn estimate_seconds(&self, config: &DeepRunConfig, evaluated_sample_count: usize) -> f64 {
        let train = &config.train;
        let step_seconds =
            self.seconds_per_step + self.seconds_per_batch_row * train.batch_size.0 as f64;
        let prediction_count = train.steps().div_ceil(train.score_every()) * evaluated_sample_count;
        train.steps() as f64 * step_seconds + prediction_count as f64 * self.seconds_per_prediction
    }
}
