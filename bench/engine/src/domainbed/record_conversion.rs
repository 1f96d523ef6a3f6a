//! Converts the log of one run to a record.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shiftbench_core::{Digest, SelectionCriterion, compute_mean};
use shiftbench_store::{
    EvaluationResult, Platform, RunKey, RunOutcome, RunOutput, RunRecord, TargetScore, Timings,
};

use crate::domainbed::run_log::DomainBedLog;

/// The indices of the two accuracies that DomainBed logs for each domain.
const TRAIN_SPLIT: usize = 0;
const HOLDOUT_SPLIT: usize = 1;

pub struct SourceDomain<'a> {
    pub index: usize,
    /// The run that leaves out this domain as well as the target.
    pub validation_run: Option<&'a DomainBedLog>,
}

/// Returns the code fingerprint of every imported record.
pub fn get_imported_fingerprint() -> Digest {
    Digest::hash_bytes("domainbed")
}

pub fn create_record(log: &DomainBedLog, sources: &[SourceDomain]) -> RunRecord {
    let validation_runs = sources.iter().filter_map(|source| source.validation_run);
    let logs_digest: Digest =
        validation_runs.chain([log]).map(DomainBedLog::compute_digest).collect();
    let config = create_config(log, logs_digest);
    let platform = Platform {
        device: String::new(),
        instruction_set: String::new(),
        library: "DomainBed".into(),
        threads: 0,
    };

    let last_step = log.steps.last_key_value();
    let train_seconds = last_step.map_or(0.0, |(&step, entry)| step as f64 * entry.seconds);
    let timings = Timings::from_fit_seconds(train_seconds);
    let checkpoints = log.steps.keys().map(|&step| create_checkpoint(log, sources, step)).collect();
    let output = RunOutput {
        digest: logs_digest,
        ..RunOutput::new(Digest::default(), timings, checkpoints)
    };
    RunRecord {
        key: RunKey {
            identity: Digest::hash_json(&config),
            code: get_imported_fingerprint(),
            platform,
        },
        config,
        revisions: Default::default(),
        commit: String::new(),
        written_at: 0,
        outcome: RunOutcome::Ok(output),
    }
}

fn create_config(log: &DomainBedLog, logs_digest: Digest) -> Value {
    let arguments = &log.arguments;
    // Absolute paths describe the machine, not the run.
    let mut hparams = log.hparams.clone();
    hparams.retain(|_, value| !value.as_str().is_some_and(|text| text.starts_with('/')));
    json!({
        "domainbed": {
            "dataset": arguments.dataset,
            "algorithm": arguments.algorithm,
            "test_env": arguments.test_envs[0],
            "hparams_seed": arguments.hparams_seed,
            "hparams": hparams,
            "logs": logs_digest,
        },
        "train": { "holdout": arguments.holdout_fraction },
        "seed": arguments.trial_seed,
    })
}

fn create_checkpoint(
    log: &DomainBedLog,
    sources: &[SourceDomain],
    step: usize,
) -> EvaluationResult {
    let entry = &log.steps[&step];
    let target = entry.domains[log.arguments.test_envs[0]];
    let source_validation: Vec<f64> =
        sources.iter().map(|source| entry.domains[source.index][HOLDOUT_SPLIT]).collect();

    let mut imported_scores = BTreeMap::new();
    imported_scores
        .insert(SelectionCriterion::SourceValidation, compute_mean(source_validation.clone()));
    if let Some(score) = compute_domain_validation_score(sources, step) {
        imported_scores.insert(SelectionCriterion::DomainValidation, score);
    }
    if log.steps.keys().next_back() == Some(&step) {
        imported_scores.insert(SelectionCriterion::Oracle, target[HOLDOUT_SPLIT]);
    }
    EvaluationResult {
        step,
        losses: entry.loss.map(|loss| ("loss".into(), loss)).into_iter().collect(),
        source_validation,
        target: TargetScore { accuracy: Some(target[TRAIN_SPLIT]), ..TargetScore::default() },
        imported_scores,
        ..EvaluationResult::default()
    }
}

/// Returns `None` unless every source has a validation run that logged `step`.
fn compute_domain_validation_score(sources: &[SourceDomain], step: usize) -> Option<f64> {
    let mut accuracies = Vec::new();
    for source in sources {
        let entry = source.validation_run?.steps.get(&step)?;
        accuracies.push(entry.domains[source.index][TRAIN_SPLIT]);
    }
    Some(compute_mean(accuracies))
}
