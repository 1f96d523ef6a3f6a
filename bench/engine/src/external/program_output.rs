//! Reads and scores the predictions of an external program.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use faer::MatRef;
use shiftbench_analysis::{compute_confidences, compute_label_free_scores};
use shiftbench_store::EvaluationResult;

use crate::{
    external::job_directory::{ExternalJob, TARGET_PREDICTIONS_FILE, VALIDATION_PREDICTIONS_FILE},
    ground_truth::GroundTruth,
};

/// How far the sum of a row of probabilities may be from 1.
const PROBABILITY_SUM_TOLERANCE: f64 = 0.02;

struct ProgramPredictions {
    classes: Vec<usize>,
    /// Concatenated rows. Empty if the file has only classes.
    probabilities: Vec<f64>,
}

pub(crate) fn score_program_output(
    job: &ExternalJob,
    job_directory: &Path,
) -> Result<EvaluationResult> {
    let truth = GroundTruth::from_splits(&job.splits);
    let class_count = job.config.data.classes.len();
    let mut evaluation =
        EvaluationResult { step: 1, is_single_output: true, ..EvaluationResult::default() };
    if job_directory.join(VALIDATION_PREDICTIONS_FILE).exists() {
        let sizes: Vec<usize> = truth.validation_labels.iter().map(Vec::len).collect();
        let predictions = read_predictions(
            job_directory,
            VALIDATION_PREDICTIONS_FILE,
            sizes.iter().sum(),
            class_count,
        )?;
        let mut classes = predictions.classes.into_iter();
        let by_source: Vec<Vec<usize>> =
            sizes.iter().map(|&size| classes.by_ref().take(size).collect()).collect();
        evaluation.source_validation = truth.score_validation(&by_source);
    }
    if let Some(target) = &job.splits.target {
        let predictions = read_predictions(
            job_directory,
            TARGET_PREDICTIONS_FILE,
            target.indices.len(),
            class_count,
        )?;
        let row_count = predictions.probabilities.len() / class_count;
        let probabilities =
            MatRef::from_column_major_slice(&predictions.probabilities, class_count, row_count);
        evaluation.target =
            truth.score_target(&predictions.classes, &compute_confidences(probabilities));
        if row_count > 0 && job.config.allows_label_free_scores() {
            evaluation.label_free = compute_label_free_scores(probabilities);
        }
    }
    Ok(evaluation)
}

fn read_predictions(
    job_directory: &Path,
    file_name: &str,
    sample_count: usize,
    class_count: usize,
) -> Result<ProgramPredictions> {
    let text = fs::read_to_string(job_directory.join(file_name))
        .with_context(|| format!("the command wrote no {file_name}"))?;
    let mut classes = Vec::new();
    let mut probabilities = Vec::new();
    for (line, line_number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        if line.trim().is_empty() {
            continue;
        }
        let cells = line.split([',', ' ', '\t']).filter(|cell| !cell.is_empty());
        let values: Vec<f64> = cells.map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
        let is_distribution = values.len() == class_count
            && values.iter().all(|value| *value >= 0.0)
            && (values.iter().sum::<f64>() - 1.0).abs() < PROBABILITY_SUM_TOLERANCE;
        match values[..] {
            [class] if class.fract() == 0.0 && (0.0..class_count as f64).contains(&class) => {
                classes.push(class as usize)
            }
            _ if is_distribution => {
                classes.push((0..class_count).fold(0, |best, class| {
                    if values[class] > values[best] { class } else { best }
                }));
                probabilities.extend(values);
            }
            _ => bail!(
                "{file_name}, line {line_number}: expected a class from 0 to {}, or {class_count} probabilities that sum to 1",
                class_count - 1
            ),
        }
    }
    ensure!(
        classes.len() == sample_count,
        "{file_name} has {} predictions for {sample_count} samples",
        classes.len()
    );
    ensure!(
        [0, sample_count * class_count].contains(&probabilities.len()),
        "{file_name} mixes classes and probabilities"
    );
    Ok(ProgramPredictions { classes, probabilities })
}
