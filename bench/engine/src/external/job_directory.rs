//! The directory that an external program receives. Nothing in it depends on the target's labels.

use std::{
    collections::HashMap,
    fs, path,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::json;
use shiftbench_config::DeepRunConfig;
use shiftbench_data::{
    FeatureCache, RunSplits, Sample, SampleOrigin, SampleSelection, detect_image_extension,
};

use crate::{
    input_provider::{InputFile, InputProvider},
    network_backend::Placement,
    planned_run::PlannedRun,
    runner::get_training_config,
};

/// The format of `job.json`. Later versions only add keys.
const JOB_FORMAT: u32 = 1;
pub(crate) const TARGET_PREDICTIONS_FILE: &str = "predictions.csv";
pub(crate) const VALIDATION_PREDICTIONS_FILE: &str = "validation-predictions.csv";

pub(crate) struct ExternalJob<'a> {
    pub config: &'a DeepRunConfig,
    pub splits: RunSplits<'a>,
    weights_path: Option<PathBuf>,
    /// By domain index. Empty if the program receives images.
    feature_files: HashMap<usize, InputFile>,
}

impl<'a> ExternalJob<'a> {
    pub fn new(run: &'a PlannedRun, inputs: &InputProvider) -> Result<Self> {
        let config = get_training_config(&run.config);
        let backbone = config.model.trainable_backbone();
        let weights_path =
            inputs.fetch_weights(run.cell.method, backbone)?.map(path::absolute).transpose()?;
        let splits = RunSplits::for_run(run.data, config)?;
        let mut feature_files = HashMap::new();
        if backbone.is_none() {
            for subset in run.data.subsets() {
                feature_files.insert(
                    subset.domain_index,
                    inputs.prepare_file(subset, run.cell.method, &config.model)?,
                );
            }
        }
        Ok(Self { config, splits, weights_path, feature_files })
    }

    /// Writes the samples and `job.json`, and returns the path of the latter.
    pub fn write_files(&self, job_directory: &Path, placement: Placement) -> Result<PathBuf> {
        let job_directory = path::absolute(job_directory)?;
        let config = self.config;
        let mut sources = Vec::new();
        for (index, source) in self.splits.sources.iter().enumerate() {
            let write = |samples, name: &str| {
                self.write_samples(
                    samples,
                    true,
                    &job_directory.join(format!("source-{index}-{name}")),
                )
            };
            sources.push(json!({ "train": write(&source.train, "train")?, "validation": write(&source.validation, "validation")? }));
        }
        let target = self
            .splits
            .target
            .as_ref()
            .map(|samples| self.write_samples(samples, false, &job_directory.join("target")));
        let job = json!({
            "format": JOB_FORMAT,
            "seed": config.seed,
            "protocol": config.protocol,
            "classes": config.data.classes,
            "inputs": if self.feature_files.is_empty() { "images" } else { "features" },
            "sources": sources,
            "target": target.transpose()?,
            "predictions": job_directory.join(TARGET_PREDICTIONS_FILE),
            "validation_predictions": job_directory.join(VALIDATION_PREDICTIONS_FILE),
            "settings": config.terms[0].hyperparameters["settings"],
            "model": config.model,
            "train": config.train,
            "weights": self.weights_path,
            "device": placement.device.to_string(),
            "threads": placement.thread_count,
        });
        let job_path = job_directory.join("job.json");
        fs::write(&job_path, format!("{job:#}\n"))
            .with_context(|| format!("cannot write {}", job_path.display()))?;
        Ok(job_path)
    }

    /// Writes `<stem>.csv`, with either the features or the image path of each sample.
    fn write_samples(
        &self,
        selection: &SampleSelection,
        include_labels: bool,
        stem: &Path,
    ) -> Result<PathBuf> {
        let csv_path = stem.with_extension("csv");
        let mut writer = csv::Writer::from_path(&csv_path)
            .with_context(|| format!("cannot write {}", csv_path.display()))?;
        let mut write_row = |mut cells: Vec<String>, label: Option<String>| {
            if include_labels {
                cells.extend(label);
            }
            writer.write_record(cells)
        };
        let format_label = |sample: &Sample| sample.label.map(|label| label.to_string());
        if let Some(file) = self.feature_files.get(&selection.subset.domain_index) {
            let features = FeatureCache::open(&file.path)?;
            write_row(
                (0..features.feature_dim).map(|column| format!("x{column}")).collect(),
                Some("label".into()),
            )?;
            for (sample, index) in
                selection.samples().zip(selection.gather_values(&file.sample_indices))
            {
                write_row(
                    features.get_sample(index).iter().map(f32::to_string).collect(),
                    format_label(sample),
                )?;
            }
        } else {
            fs::create_dir(stem)?;
            write_row(vec!["path".into()], Some("label".into()))?;
            for (number, sample) in selection.samples().enumerate() {
                write_row(
                    vec![copy_image(sample, stem, number)?.display().to_string()],
                    format_label(sample),
                )?;
            }
        }
        writer.flush()?;
        Ok(csv_path)
    }
}

/// Images are copied, because the target of a link would reveal the class directory.
fn copy_image(sample: &Sample, image_directory: &Path, number: usize) -> Result<PathBuf> {
    let SampleOrigin::File(image_path) = &sample.origin else {
        unreachable!("a table has features")
    };
    let extension = detect_image_extension(image_path)
        .with_context(|| format!("{} is not an image", image_path.display()))?;
    let copy_path = image_directory.join(format!("{number:07}.{extension}"));
    fs::write(&copy_path, fs::read(image_path)?)
        .with_context(|| format!("cannot write {}", copy_path.display()))?;
    Ok(copy_path)
}
