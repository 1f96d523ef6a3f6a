//! `search = { draws = 20 }`: random search over the ranges that the methods declare.

use std::collections::BTreeMap;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use shiftbench_core::RngStream;

use crate::{
    method_config::MethodConfig,
    method_schema::{MethodFamily, MethodSchema},
    number::Count,
    search_range::Range,
};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { draws = 20 }")]
pub(crate) struct SearchConfig {
    /// The number of trials, of which the row as written is the first.
    #[serde(rename = "draws")]
    pub trial_count: Count<2, 1000>,
    /// Hyperparameters that are not sampled.
    #[serde(default)]
    pub fixed: Vec<String>,
}

/// The range and the configured value of each searchable hyperparameter, by its key in the row.
pub(crate) struct SearchSpace(BTreeMap<String, (Range, Value)>);

impl SearchSpace {
    /// `method_name` is the row's `name`. The keys of its other terms start with `with.`.
    pub fn new(config: &MethodConfig, method_name: &str, methods: &[MethodSchema]) -> Self {
        let mut space = BTreeMap::new();
        for term in &config.terms {
            let prefix = if term.name == method_name {
                String::new()
            } else {
                format!("with.{}.", term.name)
            };
            let Some(method) = methods.iter().find(|method| method.name == term.name) else {
                continue;
            };
            for (key, range) in method.search {
                // A hyperparameter that is `auto` or disabled is not sampled.
                let value = &term.hyperparameters[key];
                if value.is_number() {
                    space.insert(format!("{prefix}{key}"), (*range, value.clone()));
                }
            }
        }
        if config.family != MethodFamily::Shallow {
            // At DomainBed's default values, these equal DomainBed's ranges.
            let train = &config.train;
            for (key, range, value) in [
                ("train.learning_rate", Range::Times(0.2, 6.32), json!(train.learning_rate)),
                ("train.weight_decay", Range::LogUniform(1e-6, 1e-2), json!(train.weight_decay)),
                ("train.batch_size", Range::Times(0.25, 1.41), json!(train.batch_size)),
                ("model.dropout", Range::OneOf(&[0.0, 0.1, 0.5]), json!(0.0)),
            ] {
                space.insert(key.into(), (range, value));
            }
        }
        Self(space)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove_keys(&mut self, keys: &[String]) {
        self.0.retain(|key, _| !keys.contains(key));
    }

    pub fn describe_ranges(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(key, (range, _))| (key.clone(), range.to_string())).collect()
    }

    /// Returns the values of one trial as TOML. Each key has a separate random stream, so all
    /// methods try the same learning rates.
    pub fn sample_trial(&self, trial_index: usize) -> String {
        let mut text = String::new();
        for (key, (range, configured_value)) in &self.0 {
            let quantile = RngStream::Search.create_rng(0, trial_index, key).random();
            let value =
                range.compute_quantile(quantile, configured_value.as_f64().unwrap_or_default());
            if configured_value.is_u64() {
                text += &format!("{key} = {}\n", value.round().max(2.0));
            } else {
                text += &format!("{key} = {value:.2e}\n");
            }
        }
        text
    }
}
