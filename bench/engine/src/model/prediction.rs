//! Predictions of an exported model.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use faer::Mat;
use shiftbench_analysis::{ShiftFrequencies, compute_confidences, softmax_columns};
use shiftbench_config::{BackboneConfig, ExportedModelConfig, Precision};
use shiftbench_core::{NetworkInputs, argmax_columns};
use shiftbench_data::{FittedPreprocessing, Sample, load_evaluation_views};
use shiftbench_shallow::{ShallowModel, set_matrix_thread_count};

use crate::{
    inference_batches::InferenceHost,
    model::model_file::{ExportedModel, ModelClassifier, ModelInput},
    network_backend::NetworkFn,
    resources::Resources,
};

/// The batch size of a shallow model.
const SHALLOW_BATCH_SIZE: usize = 512;

pub enum ModelSamples<'a> {
    Images(&'a [Sample]),
    /// Features before preprocessing, with one column per sample.
    Features(Mat<f64>),
}

/// The outputs for one batch, with one column per sample.
pub(crate) struct BatchOutputs {
    classes: Vec<usize>,
    logits: Mat<f64>,
    /// The inputs of the shift score: a table's features, or the inputs of an image classifier.
    pub features: Mat<f64>,
}

pub struct SamplePrediction {
    pub class: usize,
    pub confidence: f64,
    pub shift_score: f64,
}

impl ExportedModel {
    /// Switches to float32 on a device without bfloat16. Emulation is several times slower, and
    /// the predictions are nearly the same.
    pub fn select_precision(&mut self, resources: &Resources) {
        if resources.has_bfloat16 {
            return;
        }
        if let ModelInput::Images { backbone, .. } = &mut self.metadata.input {
            backbone.precision = Precision::Float32;
        }
        if let ModelClassifier::Network(config) = &mut self.metadata.classifier
            && let Some(backbone) = &mut config.model.backbone
        {
            backbone.precision = Precision::Float32;
        }
    }

    /// Fits the preprocessing to `samples`, and returns them after any frozen backbone.
    pub fn refit_preprocessing<'a>(
        &mut self,
        samples: ModelSamples<'a>,
        host: InferenceHost,
    ) -> Result<ModelSamples<'a>> {
        let samples = self.apply_frozen_backbone(samples, host)?;
        if let ModelSamples::Features(features) = &samples {
            let mut features = features.clone();
            for preprocessing in &mut self.metadata.preprocess {
                *preprocessing = FittedPreprocessing::fit(preprocessing.step(), features.as_ref());
                features = preprocessing.apply(features, |column| column)?;
            }
        }
        Ok(samples)
    }

    pub fn predict(
        &self,
        samples: ModelSamples,
        host: InferenceHost,
    ) -> Result<Vec<SamplePrediction>> {
        let frequencies = ShiftFrequencies::new(self.get_shift_feature_dim());
        let batches = self.map_outputs(samples, host, |outputs| {
            let confidences = compute_confidences(softmax_columns(outputs.logits).as_ref());
            let shift_scores =
                self.metadata.shift_score.compute_percentiles(&frequencies, outputs.features);
            let mut predictions = Vec::new();
            for (index, class) in outputs.classes.into_iter().enumerate() {
                predictions.push(SamplePrediction {
                    class,
                    confidence: confidences[index],
                    shift_score: shift_scores[index],
                });
            }
            predictions
        })?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// Returns the result of `transform` for the outputs of each batch, in order.
    pub(crate) fn map_outputs<T: Send>(
        &self,
        samples: ModelSamples,
        host: InferenceHost,
        transform: impl Fn(BatchOutputs) -> T + Sync,
    ) -> Result<Vec<T>> {
        set_matrix_thread_count(1);
        let samples = self.apply_frozen_backbone(samples, host)?;
        let finish_batch = |outputs: BatchOutputs| {
            let is_finite =
                outputs.logits.col_iter().all(|logits| logits.max().is_some_and(f64::is_finite));
            ensure!(is_finite, "the features are too large to compute with");
            Ok(transform(outputs))
        };
        match (&self.metadata.classifier, &samples) {
            (ModelClassifier::Network(config), _) => {
                let backend = host.require_backend()?;
                let batches = match &samples {
                    ModelSamples::Images(images) => host.create_batches(
                        images.len(),
                        config.batch_size,
                        get_backbone(config).image_size,
                    ),
                    ModelSamples::Features(features) => {
                        host.create_batches(features.ncols(), config.batch_size, 1)
                    }
                };
                let class_count = self.metadata.classes.len();
                batches.map_batches(
                    |placement| {
                        backend.load_network(
                            config,
                            &self.tensors,
                            class_count,
                            self.get_input_dim(),
                            placement,
                        )
                    },
                    |network, range| {
                        finish_batch(self.run_network(network, config, &samples, range)?)
                    },
                )
            }
            (ModelClassifier::Shallow { steps }, ModelSamples::Features(features)) => {
                let read_matrix = |name: &String| {
                    self.tensors
                        .get(name)
                        .with_context(|| format!("missing tensor `{name}`"))?
                        .to_matrix()
                };
                let model = ShallowModel {
                    steps: steps
                        .iter()
                        .map(|step| step.try_map(read_matrix))
                        .collect::<Result<_>>()?,
                };
                host.create_batches(features.ncols(), SHALLOW_BATCH_SIZE, 1).map_batches(
                    |_| Ok(()),
                    |(), range| {
                        let features = self.preprocess_batch(features, range)?;
                        let (classes, logits) = model.predict(features.clone())?;
                        finish_batch(BatchOutputs { classes, logits, features })
                    },
                )
            }
            (ModelClassifier::Shallow { .. }, ModelSamples::Images(_)) => {
                unreachable!("the frozen backbone was applied")
            }
        }
    }

    fn run_network(
        &self,
        network: &mut NetworkFn,
        config: &ExportedModelConfig,
        samples: &ModelSamples,
        range: Range<usize>,
    ) -> Result<BatchOutputs> {
        let (features, logits) = match samples {
            ModelSamples::Images(images) => network(&NetworkInputs::Pixels(
                load_evaluation_views(&images[range], get_backbone(config))?,
            ))?,
            ModelSamples::Features(all_features) => {
                let batch = self.preprocess_batch(all_features, range)?;
                let values =
                    batch.col_iter().flat_map(|sample| sample.iter()).map(|&value| value as f32);
                let (head_features, logits) = network(&NetworkInputs::Features(values.collect()))?;
                (if self.takes_tables() { batch } else { head_features }, logits)
            }
        };
        Ok(BatchOutputs { classes: argmax_columns(&logits), logits, features })
    }

    fn preprocess_batch(&self, features: &Mat<f64>, range: Range<usize>) -> Result<Mat<f64>> {
        let mut batch = features.subcols(range.start, range.len()).to_owned();
        for preprocessing in &self.metadata.preprocess {
            batch = preprocessing.apply(batch, |column| range.start + column)?;
        }
        Ok(batch)
    }

    fn apply_frozen_backbone<'a>(
        &self,
        samples: ModelSamples<'a>,
        host: InferenceHost,
    ) -> Result<ModelSamples<'a>> {
        let (ModelSamples::Images(images), ModelInput::Images { backbone, .. }) =
            (&samples, &self.metadata.input)
        else {
            return Ok(samples);
        };
        if self.has_trained_backbone() {
            return Ok(samples);
        }
        let values = host.extract_features(backbone, &self.tensors, images.len(), |range| {
            load_evaluation_views(&images[range], backbone)
        })?;
        let feature_dim = self.get_input_dim();
        Ok(ModelSamples::Features(Mat::from_fn(feature_dim, images.len(), |row, column| {
            values[column * feature_dim + row].into()
        })))
    }

    /// Returns the number of features of the table or of the backbone.
    fn get_input_dim(&self) -> usize {
        match &self.metadata.input {
            ModelInput::Images { backbone, .. } => backbone.architecture.feature_dim(),
            ModelInput::Table { feature_dim, .. } => *feature_dim,
        }
    }

    fn get_shift_feature_dim(&self) -> usize {
        match &self.metadata.classifier {
            ModelClassifier::Network(config)
                if config.model.head_width > 0 && !self.takes_tables() =>
            {
                config.model.head_width
            }
            _ => self.get_input_dim(),
        }
    }
}

fn get_backbone(config: &ExportedModelConfig) -> &BackboneConfig {
    config.model.trainable_backbone().expect("a network that receives images has a backbone")
}
