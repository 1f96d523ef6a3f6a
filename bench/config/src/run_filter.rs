//! `--only method=cfl,task=sketch,seed=0`: selects a subset of a suite's runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use shiftbench_core::format_unknown_name_error;

use crate::{method_variant::MethodVariant, suite_config::SuiteConfig, task::Task};

const FILTER_KEYS: [&str; 4] = ["method", "variant", "task", "seed"];

/// The required value of each key that one `--only` argument names.
type Conditions = BTreeMap<String, String>;

/// Matches a run that meets every condition of any one alternative. An empty filter matches all.
#[derive(Debug, Default)]
pub struct RunFilter {
    alternatives: Vec<Conditions>,
}

impl RunFilter {
    pub fn parse(arguments: &[String], suite: &SuiteConfig) -> Result<Self> {
        let mut filter = Self::default();
        for argument in arguments {
            let conditions =
                parse_conditions(argument).with_context(|| format!("--only {argument}"))?;
            filter.alternatives.push(conditions);
        }
        filter.validate_values("method", suite.rows.iter().map(|row| row.label.clone()))?;
        filter.validate_values("variant", suite.rows.iter().map(|row| row.variant.clone()))?;
        filter.validate_values("seed", suite.seeds.iter().map(u64::to_string))?;
        Ok(filter)
    }

    /// Validates the task names, which are known only after the data's domains have been read.
    pub fn validate_tasks(&self, tasks: &[Task]) -> Result<()> {
        self.validate_values("task", tasks.iter().map(|task| task.name.clone()))
    }

    pub fn matches_run(&self, row: &MethodVariant, task_name: &str, seed: u64) -> bool {
        let run_values = [&row.label, &row.variant, task_name, &seed.to_string()];
        let meets_conditions = |conditions: &Conditions| {
            let mut entries = FILTER_KEYS.into_iter().zip(run_values);
            entries
                .all(|(key, actual)| conditions.get(key).is_none_or(|expected| expected == actual))
        };
        self.alternatives.is_empty() || self.alternatives.iter().any(meets_conditions)
    }

    fn validate_values(&self, key: &str, valid_values: impl Iterator<Item = String>) -> Result<()> {
        let mut valid_values: Vec<String> = valid_values.collect();
        valid_values.dedup();
        for value in self.alternatives.iter().filter_map(|conditions| conditions.get(key)) {
            ensure!(
                valid_values.contains(value),
                "--only: {}",
                format_unknown_name_error(key, value, valid_values.iter().map(String::as_str))
            );
        }
        Ok(())
    }
}

fn parse_conditions(argument: &str) -> Result<Conditions> {
    let mut conditions = Conditions::new();
    for condition in argument.split(',') {
        let (key, value) = condition
            .split_once('=')
            .context("expected KEY=VALUE, such as seed=0; repeat --only for alternatives")?;
        let key = key.trim();
        ensure!(FILTER_KEYS.contains(&key), format_unknown_name_error("key", key, FILTER_KEYS));
        if conditions.insert(key.into(), value.trim().into()).is_some() {
            bail!("`{key}` is given twice; repeat --only for alternatives");
        }
    }
    Ok(conditions)
}
