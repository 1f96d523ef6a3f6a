//! The training loop. It predicts at every checkpoint, and neither scores nor selects.

use std::{collections::BTreeMap, path::Path, time::Instant};

use anyhow::{Result, ensure};
use burn::tensor::{Device, Tensor};
use shiftbench_nn::{CheckpointFile, WeightsFile};
use tracing::warn;

use crate::{
    evaluation::Evaluator,
    job::TrainingJob,
    learner::{Learner, TrainBatch},
    loader::BatchLoader,
    registry::DeepRegistry,
    swad::WeightAverager,
    train_state::{DivergenceError, EvaluationLogEntry, TrainObserver, TrainOutput, TrainState},
};

/// The number of steps between checks for divergence. Reading a loss blocks on a GPU.
const DIVERGENCE_CHECK_INTERVAL: usize = 20;
/// The first steps compile kernels and allocate memory, so the throughput excludes them.
const WARMUP_STEP_COUNT: usize = 2;
/// The number of initial steps whose losses are stored for `check`. It is small because
/// floating-point differences between platforms grow with each step.
const FIRST_LOSS_COUNT: usize = 3;
/// The total number of samples, over all domains, whose final features are returned.
const FEATURE_SAMPLE_COUNT: usize = 240;

/// Runs `job`, resuming from its saved state if that is valid.
pub fn train_model(
    job: &TrainingJob,
    registry: &DeepRegistry,
    device: &Device,
    loader_thread_count: usize,
    observer: &dyn TrainObserver,
) -> Result<TrainOutput> {
    let config = &job.config;
    let weights =
        WeightsFile::read_expected(job.weights_path.as_deref(), config.model.trainable_backbone())?;
    let learner = Learner::new(config, registry, weights.as_ref(), device)?;
    drop(weights);
    let mut trainer = Trainer {
        job,
        loader: &BatchLoader::new(job, loader_thread_count)?,
        observer,
        forwards_target: registry.forwards_target(config)?,
        loss_sums: Tensor::zeros([learner.list_loss_names().len()], device),
        learner,
        averager: WeightAverager::default(),
        state: TrainState::default(),
        last_save_time: Instant::now(),
    };
    if let Some(resume) = &job.resume
        && resume.path.exists()
        && let Err(error) = trainer.load_state(&resume.path, device)
    {
        warn!("{error:#}; the run restarts from step 0");
    }

    let step_count = config.train.steps();
    while trainer.state.global_step < step_count {
        let next_evaluation =
            (trainer.state.global_step + 1).next_multiple_of(config.train.score_every());
        trainer.train_until(step_count.min(next_evaluation))?;
    }

    let samples_per_domain = (FEATURE_SAMPLE_COUNT / (job.sources.len() + 1)).max(8);
    Ok(TrainOutput {
        sample_features: trainer.create_evaluator().compute_sample_features(samples_per_domain)?,
        weights_digest: trainer.learner.compute_weights_digest(),
        learned_values: trainer.learner.read_learned_values()?,
        state: trainer.state,
    })
}

struct Trainer<'a> {
    job: &'a TrainingJob,
    loader: &'a BatchLoader<'a>,
    observer: &'a dyn TrainObserver,
    learner: Learner,
    forwards_target: bool,
    /// The sum of each term since the last evaluation.
    loss_sums: Tensor<1>,
    averager: WeightAverager,
    state: TrainState,
    last_save_time: Instant,
}

impl Trainer<'_> {
    /// Trains until `end_step` steps are complete, and then evaluates.
    fn train_until(&mut self, end_step: usize) -> Result<()> {
        let job = self.job;
        let loader = self.loader;
        let forwards_target = self.forwards_target;
        let train = &job.config.train;
        let warmup_step_count =
            if train.steps() > WARMUP_STEP_COUNT { WARMUP_STEP_COUNT } else { 0 };
        let batches = (self.state.global_step..end_step).map(|step| {
            let includes_target =
                forwards_target && train.compute_progress(step) >= train.source_only.0;
            loader.sample_batch(step, includes_target)
        });
        let mut step_start = Instant::now();
        loader.prefetch_batches(batches, |batches| {
            for batch in batches {
                self.run_step(&batch)?;
                let global_step = self.state.global_step;
                // Reading the losses also waits for a GPU, which makes the timings accurate.
                if [warmup_step_count, end_step].contains(&global_step)
                    || global_step.is_multiple_of(DIVERGENCE_CHECK_INTERVAL)
                {
                    self.read_mean_losses()?;
                }
                let step_seconds = step_start.elapsed().as_secs_f64();
                self.state.train_seconds += step_seconds;
                if global_step > warmup_step_count {
                    let domain_count = job.sources.len() + usize::from(batch.target.is_some());
                    self.state.timed_sample_count += domain_count * train.batch_size.0;
                    self.state.timed_seconds += step_seconds;
                }
                if global_step == end_step {
                    self.evaluate_checkpoint()?;
                }
                let must_stop = self.observer.on_step(global_step).is_break();
                if global_step < train.steps() {
                    self.save_checkpoint_if_due(must_stop);
                    ensure!(!must_stop, "the run was stopped");
                }
                step_start = Instant::now();
            }
            Ok(())
        })
    }

    fn run_step(&mut self, batch: &TrainBatch) -> Result<()> {
        let train = &self.job.config.train;
        let losses = self.learner.train_step(self.state.global_step, batch);
        self.state.global_step += 1;
        let global_step = self.state.global_step;
        if global_step <= FIRST_LOSS_COUNT {
            for (name, value) in self.read_finite_losses(losses.clone())? {
                self.state.first_losses.entry(name).or_default().push(value as f32);
            }
        }
        self.loss_sums = self.loss_sums.clone() + losses;

        let steps_per_epoch = self.job.target_indices().len().div_ceil(train.batch_size.0);
        if global_step.is_multiple_of(steps_per_epoch) && self.learner.has_method_classifier() {
            let target_features = self.create_evaluator().compute_target_features();
            self.learner.end_epoch(target_features, global_step);
        }
        if self.averager.observe_step(train, global_step, || self.learner.get_model_weights()) {
            let validation_loss = self.create_evaluator().compute_validation_loss()?;
            self.averager.end_segment(validation_loss);
        }
        Ok(())
    }

    /// Returns the mean of each term since the last evaluation.
    fn read_mean_losses(&self) -> Result<BTreeMap<String, f64>> {
        let last_evaluation_step = self.state.evaluations.last().map_or(0, |last| last.step);
        let step_count = self.state.global_step - last_evaluation_step;
        self.read_finite_losses(self.loss_sums.clone() / step_count as f64)
    }

    /// Copies `losses` to the host, by name. A value that is not finite is a [`DivergenceError`].
    fn read_finite_losses(&self, losses: Tensor<1>) -> Result<BTreeMap<String, f64>> {
        let global_step = self.state.global_step;
        let mut values = BTreeMap::new();
        for (name, value) in
            self.learner.list_loss_names().into_iter().zip(losses.try_into_vec_as::<f64>()?)
        {
            ensure!(
                value.is_finite(),
                DivergenceError(format!("the {name} loss was {value} by step {global_step}"))
            );
            values.insert(name, value);
        }
        Ok(values)
    }

    /// Predicts with the weights that the run would end with now, which under SWAD are the
    /// average. Training then continues from the unaveraged weights.
    fn evaluate_checkpoint(&mut self) -> Result<()> {
        let start = Instant::now();
        let step = self.state.global_step;
        let losses = self.read_mean_losses()?;
        let training_weights = self.learner.get_model_weights();
        if let Some(averaged_weights) = self.averager.compute_average() {
            self.learner.set_model_weights(averaged_weights);
        }
        let observer = self.observer;
        let predictions = self.create_evaluator().predict_all(observer)?;
        self.state.evaluations.push(EvaluationLogEntry { step, losses, predictions });
        if let Some(path) = observer.select_weights_path(&self.state.evaluations)
            && let Err(error) = self.learner.save_model_weights(path, step)
        {
            warn!("{error:#}; the run's weights are not cached");
        }
        if step < self.job.config.train.steps() {
            self.learner.set_model_weights(training_weights);
        }
        self.loss_sums = self.loss_sums.zeros_like();
        self.state.predict_seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    fn save_checkpoint_if_due(&mut self, is_stopping: bool) {
        let Some(resume) = &self.job.resume else { return };
        if is_stopping || self.last_save_time.elapsed().as_secs_f64() >= resume.interval_seconds {
            if let Err(error) = self.save_state(&resume.path) {
                warn!("{error:#}; the run continues without saving its state");
            }
            self.last_save_time = Instant::now();
        }
    }

    fn save_state(&self, path: &Path) -> Result<()> {
        let mut checkpoint = CheckpointFile::default();
        self.learner.parameters().save_state(&mut checkpoint);
        self.averager.save_state(&mut checkpoint)?;
        checkpoint.insert_tensors("loss_sums", std::slice::from_ref(&self.loss_sums));
        checkpoint.insert_metadata("state", &self.state)?;
        checkpoint.write(path)
    }

    /// Leaves the trainer unchanged if it returns an error.
    fn load_state(&mut self, path: &Path, device: &Device) -> Result<()> {
        let mut checkpoint = CheckpointFile::read(path)?;
        let state = checkpoint.get_metadata("state")?;
        self.averager = WeightAverager::load_state(&mut checkpoint, device)?;
        self.state = state;
        self.loss_sums = checkpoint.take_tensors("loss_sums", device).remove(0);
        self.learner.load_state(&mut checkpoint);
        Ok(())
    }

    fn create_evaluator(&mut self) -> Evaluator<'_> {
        Evaluator { job: self.job, loader: self.loader, learner: &mut self.learner }
    }
}
