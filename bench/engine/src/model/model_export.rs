//! Builds the exported model of a finished run.

use anyhow::{Result, bail};
use faer::Mat;
use shiftbench_analysis::ShiftScore;
use shiftbench_config::{
    BackboneConfig, DeepRunConfig, MethodConfig, ResolvedRunConfig, ShallowRunConfig,
};
use shiftbench_core::{HostTensor, IMAGENET_MEAN, IMAGENET_STD, StateDict, concatenate_columns};
use shiftbench_data::{
    DomainSubset, FeatureTable, RunSplits, Sample, SampleSelection, SourceSplit,
};
use shiftbench_store::{RunOutcome, RunOutput, RunRecord};
use tracing::{info, warn};

use crate::{
    inference_batches::InferenceHost,
    input_provider::InputProvider,
    model::{
        model_file::{ExportedModel, ModelClassifier, ModelInput, ModelMetadata},
        prediction::ModelSamples,
    },
    plan::Plan,
    planned_run::PlannedRun,
    prepared_runs::PreparedRuns,
    shallow_runner::ShallowRunner,
};

/// The maximum number of training samples, and of validation samples, per source on which the
/// shift score is calibrated.
const MAX_CALIBRATION_COUNT: usize = 1000;

/// Returns the model of `run` after `step` steps. `record` is the stored record of that run.
pub fn export_model(
    plan: &Plan,
    run: &PlannedRun,
    record: &RunRecord,
    step: usize,
) -> Result<ExportedModel> {
    let context = &plan.experiment.context;
    let exporter = ModelExporter {
        plan,
        run,
        record,
        step,
        inputs: plan.create_input_provider(),
        backbone: context.resolve_backbone(run.cell.method)?,
        host: context.inference_host(),
    };
    let ((classifier, tensors), splits) = match &run.config {
        ResolvedRunConfig::Deep(config) => {
            (exporter.export_network(config)?, RunSplits::for_run(run.data, config)?)
        }
        ResolvedRunConfig::Shallow(config) => {
            (exporter.export_shallow(config)?, RunSplits::new(run.data, 0.0, false, 0)?)
        }
        ResolvedRunConfig::External(_) => {
            bail!("{} is a run of an external program, which leaves no model", run.format_title())
        }
    };
    let metadata = ModelMetadata {
        run: record.key.run_id(),
        method: run.cell.format_method(),
        step,
        classes: run.data.classes.clone(),
        input: exporter.describe_input(),
        preprocess: Vec::new(),
        classifier,
        shift_score: ShiftScore::default(),
    };
    let mut model = ExportedModel { metadata, tensors };
    if !model.has_trained_backbone() {
        exporter.add_feature_pipeline(&mut model)?;
    }
    model.metadata.shift_score = exporter.calibrate_shift_score(&model, &splits)?;
    Ok(model)
}

struct ModelExporter<'a> {
    plan: &'a Plan<'a>,
    run: &'a PlannedRun<'a>,
    record: &'a RunRecord,
    step: usize,
    inputs: InputProvider<'a>,
    backbone: Option<BackboneConfig>,
    host: InferenceHost<'a>,
}

impl ModelExporter<'_> {
    fn describe_input(&self) -> ModelInput {
        if let Some(backbone) = &self.backbone {
            return ModelInput::Images {
                backbone: backbone.clone(),
                mean: IMAGENET_MEAN,
                std: IMAGENET_STD,
            };
        }
        let tables: Vec<&FeatureTable> = self
            .run
            .data
            .subsets()
            .map(|subset| &self.plan.data.tables[subset.domain_index].table)
            .collect();
        ModelInput::Table {
            feature_dim: tables[0].feature_dim,
            columns: tables.iter().find_map(|table| table.columns.clone()),
        }
    }

    /// Uses the run's cached weights, or else trains it again.
    fn export_network(&self, config: &DeepRunConfig) -> Result<(ModelClassifier, StateDict)> {
        let run = self.run;
        let cache = &self.inputs.context.cache;
        let backend = self.host.require_backend()?;
        let load_cached = |run_id: &str| {
            let path = if self.step == config.train.steps() {
                cache.get_last_weights_path(run_id)
            } else {
                cache.get_selected_weights_path(run_id)
            };
            let (exported, tensors) = backend.export_network(
                config,
                &path,
                self.step,
                self.host.resources.get_placement(0),
            )?;
            Ok((ModelClassifier::Network(exported), tensors))
        };
        // Weights that other code cached may have another parameter order.
        let cached_id = if self.record.key.code == run.key.code {
            self.record.key.run_id()
        } else {
            run.id.clone()
        };
        if let Ok(network) = load_cached(&cached_id) {
            return Ok(network);
        }

        info!("the weights of step {} are not in the cache; training the run again", self.step);
        let records = PreparedRuns::new(self.plan, &[run])?.compute_records()?;
        match &records[&run.id].outcome {
            RunOutcome::Failed(failure) => bail!("the run {}", failure.cause),
            RunOutcome::Ok(output) => {
                self.warn_unless_recorded(|recorded| recorded.digest == output.digest)
            }
        }
        load_cached(&run.id)
    }

    fn export_shallow(&self, config: &ShallowRunConfig) -> Result<(ModelClassifier, StateDict)> {
        let mut truncated = config.clone();
        if let Some(rounds) = truncated.method.hyperparameters.get_mut("rounds") {
            *rounds = self.step.into();
        }
        let result = ShallowRunner::new().fit_model(self.run, &truncated, &self.inputs)?;
        if truncated == *config {
            self.warn_unless_recorded(|recorded| recorded.weights_digest == result.weights_digest);
        }
        let mut model = result.model;
        if self.run.data.target.is_none() {
            model.recalibrate_on_sources();
        }
        let mut tensors = StateDict::new();
        let mut store_matrix = |matrix: &Mat<f64>| {
            let name = format!("fc.{}", tensors.len());
            tensors.insert(name.clone(), HostTensor::from_matrix(matrix.as_ref()));
            Ok(name)
        };
        let steps = model
            .steps
            .iter()
            .map(|step| step.try_map(&mut store_matrix))
            .collect::<Result<_>>()?;
        Ok((ModelClassifier::Shallow { steps }, tensors))
    }

    fn warn_unless_recorded(&self, matches_record: impl FnOnce(&RunOutput) -> bool) {
        if !self.record.output().is_some_and(matches_record) {
            warn!(
                "the recomputed run is not bitwise identical to its record, so the recorded scores are not exactly this model's"
            );
        }
    }

    /// Adds the frozen backbone and the preprocessing. The preprocessing uses the statistics of
    /// the target, or of all sources if there is no target.
    fn add_feature_pipeline(&self, model: &mut ExportedModel) -> Result<()> {
        let data = self.run.data;
        let method = self.run.cell.method;
        if let Some(backbone) = &self.backbone {
            model.tensors.extend(self.inputs.read_backbone_weights(method, backbone)?);
        }
        let subset = data.target.as_ref().unwrap_or(&data.sources[0]);
        let features = self.inputs.load_features(subset, method, self.backbone.as_ref())?;
        model.metadata.preprocess.clone_from(&features.preprocessing);
        if data.target.is_none() {
            let sources = data
                .sources
                .iter()
                .map(|subset| self.load_raw_features(&SampleSelection::from_whole_subset(subset)));
            let sources = sources.collect::<Result<Vec<_>>>()?;
            let pooled = concatenate_columns(sources.iter().map(Mat::as_ref));
            model.refit_preprocessing(ModelSamples::Features(pooled), self.host)?;
        }
        Ok(())
    }

    /// Returns the features of `selection` before preprocessing.
    fn load_raw_features(&self, selection: &SampleSelection) -> Result<Mat<f64>> {
        let method = MethodConfig { preprocess: Some(Vec::new()), ..self.run.cell.method.clone() };
        let features =
            self.inputs.load_features(selection.subset, &method, self.backbone.as_ref())?;
        Ok(features
            .select_rows(&selection.gather_values(&selection.subset.compute_record_positions())))
    }

    fn calibrate_shift_score(
        &self,
        model: &ExportedModel,
        splits: &RunSplits,
    ) -> Result<ShiftScore> {
        let compute_features = |subset: &DomainSubset, indices: &[usize]| {
            let selection = SampleSelection {
                subset,
                indices: indices[..indices.len().min(MAX_CALIBRATION_COUNT)].into(),
            };
            let images: Vec<Sample> = selection.samples().cloned().collect();
            let samples = if model.has_trained_backbone() {
                ModelSamples::Images(&images)
            } else {
                ModelSamples::Features(self.load_raw_features(&selection)?)
            };
            model.map_outputs(samples, self.host, |outputs| outputs.features)
        };
        let selections =
            splits.sources.iter().flat_map(|source| [&source.train, &source.validation]);
        let sample_count: usize =
            selections.map(|selection| selection.indices.len().min(MAX_CALIBRATION_COUNT)).sum();
        self.host.progress.start_stage("calibrating the shift score", Some(sample_count as u64));

        let mut training_features = Vec::new();
        let mut held_out_batches = Vec::new();
        for SourceSplit { train, validation } in &splits.sources {
            let (held_out, training) = if splits.has_validation_samples() {
                (&validation.indices[..], &train.indices[..])
            } else {
                // Without a validation split, a fifth of the training samples replace it.
                train.indices.split_at(train.indices.len().div_ceil(5))
            };
            let batches = compute_features(
                train.subset,
                if training.is_empty() { held_out } else { training },
            )?;
            training_features.push(concatenate_columns(batches.iter().map(Mat::as_ref)));
            held_out_batches.extend(compute_features(train.subset, held_out)?);
        }
        self.host.progress.finish_stage();
        let held_out_features = concatenate_columns(held_out_batches.iter().map(Mat::as_ref));
        Ok(ShiftScore::new(training_features, held_out_features, model.takes_tables()))
    }
}
