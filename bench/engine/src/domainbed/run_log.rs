//! The `results.jsonl` of one DomainBed run.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use shiftbench_core::Digest;
use tracing::warn;

pub struct DomainBedLog {
    pub path: PathBuf,
    pub arguments: DomainBedArguments,
    pub hparams: BTreeMap<String, Value>,
    /// By step.
    pub steps: BTreeMap<usize, DomainBedStep>,
}

#[derive(Clone, Deserialize, PartialEq)]
pub struct DomainBedArguments {
    pub dataset: String,
    pub algorithm: String,
    pub test_envs: Vec<usize>,
    pub trial_seed: u64,
    pub hparams_seed: u64,
    pub holdout_fraction: Option<f64>,
}

pub struct DomainBedStep {
    /// The accuracy of each domain, in percent, on its larger split and on its held-out split.
    pub domains: Vec<[f64; 2]>,
    pub loss: Option<f64>,
    pub seconds: f64,
}

#[derive(Deserialize)]
struct LogLine {
    args: DomainBedArguments,
    #[serde(default)]
    hparams: BTreeMap<String, Value>,
    step: usize,
    #[serde(flatten)]
    values: BTreeMap<String, Value>,
}

impl DomainBedLog {
    /// Returns `None` if the run logged nothing.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut log = None::<Self>;
        let line_count = text.lines().count();
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let format_location = || format!("{}:{number}", path.display());
            // Python writes a diverged loss as NaN or Infinity, which is not valid JSON.
            let json = [": NaN", ": Infinity", ": -Infinity"]
                .iter()
                .fold(line.to_owned(), |line, word| line.replace(word, ": null"));
            let LogLine { args, hparams, step, values } =
                match serde_json::from_str(json.trim_start_matches('\u{feff}')) {
                    Err(error) if error.is_eof() && number == line_count => {
                        warn!("{} is truncated, and is left out", format_location());
                        break;
                    }
                    line => line.with_context(|| {
                        format!("{} is not a DomainBed log line", format_location())
                    })?,
                };
            let read_number = |key: &str| values.get(key).and_then(Value::as_f64);
            let read_accuracies = |index: usize| {
                Some([
                    100.0 * read_number(&format!("env{index}_in_acc"))?,
                    100.0 * read_number(&format!("env{index}_out_acc"))?,
                ])
            };
            let domains: Vec<[f64; 2]> = (0..).map_while(read_accuracies).collect();
            let log = log.get_or_insert_with(|| Self {
                path: path.into(),
                arguments: args.clone(),
                hparams,
                steps: BTreeMap::new(),
            });
            ensure!(
                args == log.arguments,
                "{} is from another run than the lines before it",
                format_location()
            );
            let is_complete =
                domains.len() > 1 && args.test_envs.iter().all(|&test| test < domains.len());
            ensure!(
                is_complete && log.steps.values().all(|other| other.domains.len() == domains.len()),
                "{} lacks a domain's accuracy",
                format_location()
            );
            // A restarted run logs its steps again, and the later line wins.
            log.steps.insert(
                step,
                DomainBedStep {
                    domains,
                    loss: read_number("loss"),
                    seconds: read_number("step_time").unwrap_or(0.0),
                },
            );
        }
        Ok(log)
    }

    pub fn count_domains(&self) -> usize {
        self.steps.values().next().map_or(0, |step| step.domains.len())
    }

    pub fn is_finished(&self) -> bool {
        self.path.with_file_name("done").exists()
    }

    pub fn compute_digest(&self) -> Digest {
        Digest::hash_json(&Vec::from_iter(
            self.steps.iter().map(|(number, step)| (number, &step.domains)),
        ))
    }
}
