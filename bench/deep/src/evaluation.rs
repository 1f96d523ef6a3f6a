//! Evaluation-mode passes over whole sets of samples.

use std::path::Path;

use anyhow::{Result, ensure};
use burn::tensor::{Device, Tensor};
use faer::Mat;
use shiftbench_core::{FeatureNorms, QuantileSummary};
use shiftbench_nn::{
    CheckpointFile, compute_l2_norms, cross_entropy, download_as_columns, encode_one_hot, mean,
};

use crate::{
    job::TrainingJob,
    learner::Learner,
    loader::BatchLoader,
    registry::DeepRegistry,
    train_state::{DivergenceError, Predictions, TrainObserver},
};

/// Without a validation split, the source norms come from this many training samples per source.
const NORM_SAMPLE_COUNT: usize = 128;
/// The number of target samples on which AdaBN estimates its statistics.
const ADABN_SAMPLE_COUNT: usize = 2048;

pub(crate) struct Evaluator<'a> {
    pub job: &'a TrainingJob,
    pub loader: &'a BatchLoader<'a>,
    pub learner: &'a mut Learner,
}

struct DomainOutputs {
    logits: Tensor<2>,
    feature_norms: Vec<f32>,
}

impl Evaluator<'_> {
    pub fn predict_all(&mut self, observer: &dyn TrainObserver) -> Result<Predictions> {
        let job = self.job;
        let mut predictions = Predictions::default();
        let mut source_norms = Vec::new();
        for (domain_index, source) in job.sources.iter().enumerate() {
            let has_validation = !source.validation.sample_indices.is_empty();
            let sample_indices = if has_validation {
                &source.validation.sample_indices
            } else {
                take_prefix(&source.train.sample_indices, NORM_SAMPLE_COUNT)
            };
            let outputs = self.compute_outputs(domain_index, sample_indices)?;
            source_norms.extend(outputs.feature_norms);
            predictions.validation.push(if has_validation {
                predict_classes(&outputs.logits)?
            } else {
                Vec::new()
            });
        }

        let target_index = job.sources.len();
        let sample_indices = job.target_indices();
        if sample_indices.is_empty() {
            return Ok(predictions);
        }
        if job.config.model.adabn {
            let batches = self.loader.load_evaluation_batches(
                target_index,
                take_prefix(sample_indices, ADABN_SAMPLE_COUNT),
            );
            self.loader
                .prefetch_batches(batches, |batches| self.learner.recalibrate_batch_norm(batches));
        }
        let outputs = self.compute_outputs(target_index, sample_indices)?;
        predictions.target = predict_classes(&outputs.logits)?;
        predictions.norms = Some(FeatureNorms {
            source: QuantileSummary::new(source_norms),
            target: QuantileSummary::new(outputs.feature_norms),
        });
        if job.config.allows_label_free_scores() {
            predictions.label_free =
                observer.score_target_logits(download_as_columns(outputs.logits)?);
        }
        Ok(predictions)
    }

    /// Returns the mean over the sources of the cross-entropy on their validation samples.
    pub fn compute_validation_loss(&mut self) -> Result<f64> {
        let mut losses = Vec::new();
        for (domain_index, source) in self.job.sources.iter().enumerate() {
            let validation = &source.validation;
            if validation.sample_indices.is_empty() {
                continue;
            }
            let logits = self.compute_outputs(domain_index, &validation.sample_indices)?.logits;
            let labels = encode_one_hot(&validation.labels, logits.dims()[1], &logits.device());
            losses.push(cross_entropy(logits, labels));
        }
        Ok(mean(losses).into_scalar())
    }

    /// Returns the features of the first `max_count` training samples of each source and then of
    /// the target, with one column per sample.
    pub fn compute_sample_features(&mut self, max_count: usize) -> Result<Vec<Mat<f64>>> {
        let job = self.job;
        let source_indices = job.sources.iter().map(|source| &source.train.sample_indices);
        let domains = source_indices.chain(job.target.iter().map(|target| &target.sample_indices));
        let mut matrices = Vec::new();
        for (domain_index, sample_indices) in domains.enumerate() {
            let features = self.map_features(
                domain_index,
                take_prefix(sample_indices, max_count),
                |_, features| features,
            );
            matrices.push(download_as_columns(features)?);
        }
        Ok(matrices)
    }

    pub fn compute_target_features(&mut self) -> Tensor<2> {
        self.map_features(self.job.sources.len(), self.job.target_indices(), |_, features| features)
    }

    fn compute_outputs(
        &mut self,
        domain_index: usize,
        sample_indices: &[usize],
    ) -> Result<DomainOutputs> {
        // Column 0 is the norm, and the other columns are the logits.
        let outputs = self.map_features(domain_index, sample_indices, |learner, features| {
            Tensor::cat(
                vec![compute_l2_norms(features.clone()), learner.compute_logits(features)],
                1,
            )
        });
        let is_finite = outputs.clone().is_finite().all().into_scalar::<bool>();
        ensure!(is_finite, DivergenceError("the predictions were not finite".into()));
        let class_count = outputs.dims()[1] - 1;
        Ok(DomainOutputs {
            logits: outputs.clone().narrow(1, 1, class_count),
            feature_norms: outputs.narrow(1, 0, 1).try_into_vec_as()?,
        })
    }

    /// Applies `transform` to the features of each batch, and concatenates the results.
    fn map_features(
        &mut self,
        domain_index: usize,
        sample_indices: &[usize],
        transform: impl Fn(&Learner, Tensor<2>) -> Tensor<2>,
    ) -> Tensor<2> {
        let batches = self.loader.load_evaluation_batches(domain_index, sample_indices);
        self.loader.prefetch_batches(batches, |batches| {
            let mut outputs = Vec::new();
            for inputs in batches {
                let features = self.learner.compute_features(&inputs, domain_index);
                outputs.push(transform(self.learner, features));
            }
            Tensor::cat(outputs, 0)
        })
    }
}

/// Returns the features of the first `max_count` training samples of each source and then of the
/// target, under the weights that the job saved at `weights_path`.
pub fn compute_trained_features(
    job: &TrainingJob,
    weights_path: &Path,
    max_count: usize,
    registry: &DeepRegistry,
    device: &Device,
) -> Result<Vec<Mat<f64>>> {
    let mut learner = Learner::new(&job.config, registry, None, device)?;
    learner.load_state(&mut CheckpointFile::read(weights_path)?);
    let loader = BatchLoader::new(job, 1)?;
    Evaluator { job, loader: &loader, learner: &mut learner }.compute_sample_features(max_count)
}

fn take_prefix(indices: &[usize], max_count: usize) -> &[usize] {
    &indices[..max_count.min(indices.len())]
}

fn predict_classes(logits: &Tensor<2>) -> Result<Vec<usize>> {
    let classes = logits.clone().argmax(1).try_into_vec_as::<i64>()?;
    Ok(classes.into_iter().map(|class| class as usize).collect())
}
