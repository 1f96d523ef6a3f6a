//! `predict MODEL INPUT`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use faer::MatRef;
use shiftbench_config::{SampleAxis, TableLayout};
use shiftbench_core::{compute_mean, write_atomically};
use shiftbench_data::{
    FeatureTable, FileListing, Sample, SampleOrigin, is_image, list_files, read_table,
};
use shiftbench_engine::{
    BackendRequiredError, ComputeOptions, Engine, ExportedModel, InferenceHost, ModelInput,
    ModelSamples, Resources, STAGE_PROGRESS, SamplePrediction,
};
use shiftbench_report::{CsvText, PredictionLine, serialize_csv};
use tracing::info;

use crate::{keyword_parser::parse_keyword, output::print_text};

#[derive(clap::Args)]
pub(crate) struct PredictOptions {
    /// A file that `export` wrote
    model: PathBuf,
    /// Images and directories of images, or one table
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The table's variable, or its one column, that holds the features
    #[arg(long, value_name = "NAME")]
    features: Option<String>,
    /// The sample axis of a square matrix: rows or columns
    #[arg(long, value_name = "AXIS", value_parser = parse_keyword::<SampleAxis>)]
    samples: Option<SampleAxis>,
    /// A column that is not a feature; the first is copied to the output as `id`
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Standardize with the input's means and deviations, as a run does for a whole new domain
    #[arg(long = "own-statistics")]
    use_input_statistics: bool,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub(crate) fn run_predict(options: &PredictOptions, engine: &Engine) -> Result<ExitCode> {
    let mut model = ExportedModel::read(&options.model)?;
    let (backend, resources) = if model.needs_network_backend() {
        let backend = Some(engine.backend().ok_or(BackendRequiredError)?);
        (backend, Resources::open(&options.compute, backend)?)
    } else {
        (None, Resources::open_cpu(&options.compute)?)
    };
    model.select_precision(&resources);
    let host = InferenceHost { resources: &resources, backend, progress: &STAGE_PROGRESS };

    let mut images = Vec::new();
    let mut ids = Vec::new();
    let (mut samples, names): (_, Vec<String>) = match &model.metadata.input {
        ModelInput::Images { .. } => {
            images = find_images(&options.inputs)?;
            (
                ModelSamples::Images(&images),
                images.iter().map(|image| image.origin.to_string()).collect(),
            )
        }
        ModelInput::Table { feature_dim, columns } => {
            let table =
                read_input_table(options, *feature_dim, columns.as_deref().unwrap_or_default())?;
            let row_count = table.sample_count();
            let features =
                MatRef::from_column_major_slice(&table.values, *feature_dim, row_count).to_owned();
            ids = table.ids;
            (ModelSamples::Features(features), (1..=row_count).map(|row| row.to_string()).collect())
        }
    };
    host.progress.start_stage(
        &format!("predicting {} samples with {}", names.len(), model.metadata.method),
        Some(names.len() as u64),
    );
    if options.use_input_statistics {
        samples = model.refit_preprocessing(samples, host)?;
    }
    let predictions = model.predict(samples, host)?;
    host.progress.finish_stage();

    let mut output_order = Vec::from_iter(0..names.len());
    output_order.sort_by_key(|&index| images.get(index).map(|image| &image.origin));
    let csv = serialize_csv(output_order.into_iter().map(|index| {
        let SamplePrediction { class, confidence, shift_score } = predictions[index];
        PredictionLine {
            task: None,
            sample: CsvText(&names[index]),
            id: ids.get(index).map(|id| CsvText(id)),
            label: CsvText(&model.metadata.classes[class]),
            confidence: Some((1000.0 * confidence).round() / 1000.0),
            shift_score: Some((10.0 * shift_score).round() / 10.0),
            run_id: None,
        }
    }))?;
    match &options.output {
        Some(path) => write_atomically(path, csv)?,
        None => print_text(String::from_utf8(csv)?)?,
    }
    let mean_score = compute_mean(predictions.iter().map(|prediction| prediction.shift_score));
    info!("the mean shift score is {mean_score:.1}; held-out source samples average 50");
    Ok(ExitCode::SUCCESS)
}

/// Returns the images ordered by content hash, as in a run.
fn find_images(inputs: &[PathBuf]) -> Result<Vec<Sample>> {
    let mut paths = Vec::new();
    for input in inputs {
        if input.is_dir() {
            let mut files: Vec<PathBuf> =
                list_files(input)?.into_iter().map(|file| input.join(file)).collect();
            files.retain(|path| is_image(path));
            ensure!(!files.is_empty(), "{} holds no image", input.display());
            paths.extend(files);
        } else {
            ensure!(
                is_image(input),
                "the model takes images, and {} is neither an image nor a directory",
                input.display()
            );
            paths.push(input.clone());
        }
    }
    let files = FileListing::hash_files(Path::new(""), paths, &STAGE_PROGRESS)?.files;
    let mut samples: Vec<Sample> = files
        .into_iter()
        .map(|(path, content)| Sample::new(content, None, SampleOrigin::File(path)))
        .collect();
    samples.sort();
    Ok(samples)
}

fn read_input_table(
    options: &PredictOptions,
    feature_dim: usize,
    column_names: &[String],
) -> Result<FeatureTable> {
    let path = &options.inputs[0];
    ensure!(
        options.inputs.len() == 1 && !path.is_dir(),
        "the model takes one table of {feature_dim} features"
    );
    let layout = TableLayout {
        features: options.features.clone().map_or_else(|| column_names.into(), |name| vec![name]),
        sample_axis: options.samples,
        ignore: options.ignore.clone(),
        feature_dim: Some(feature_dim),
        ..TableLayout::default()
    };
    let mut table = read_table(path, &layout)?;
    table.reorder_columns(column_names);
    ensure!(
        table.feature_dim == feature_dim,
        "{} has {} features in each row, and the model takes {feature_dim}; --ignore leaves a column out",
        path.display(),
        table.feature_dim
    );
    Ok(table)
}
