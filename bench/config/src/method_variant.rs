//! One row of a suite's results: a `[[method]]` table, or one point of its sweep or search.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{method_config::MethodConfig, method_schema::MethodFamily};

#[derive(Clone, Debug, PartialEq)]
pub struct MethodVariant {
    pub label: String,
    /// The swept values or the number of the search trial. Empty for the method as written.
    pub variant: String,
    /// Whether this variant has the hyperparameters that the method has without its sweep.
    pub is_default: bool,
    /// The label of the method that this one is compared with.
    pub baseline: String,
    /// A description of the range of each hyperparameter that a search samples.
    pub search_space: BTreeMap<String, String>,
    pub claim: Option<SweepClaim>,
    /// A value is `None` if the sweep of that scope lacks this point.
    pub(crate) points: BTreeMap<OverrideScope, Option<VariantPoint>>,
}

/// What a paper claims about the accuracy curve of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SweepClaim {
    FlatBeyond(f64),
    PeakNear(f64),
}

/// The runs that a method's table applies to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OverrideScope {
    AllRuns,
    Task(String),
    Run { task: String, seed: u64 },
}

/// The config of one variant within one scope.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VariantPoint {
    /// Empty for the method as written.
    pub name: String,
    /// The values that the sweep or search merged into the method's table.
    pub overrides: toml::Table,
    pub config: MethodConfig,
}

impl MethodVariant {
    pub fn get_config(&self, task: &str, seed: u64) -> Option<&MethodConfig> {
        self.find_point(task, seed).map(|point| &point.config)
    }

    /// Returns the values that the sweep or search merged into the method's table.
    pub fn get_overrides(&self, task: &str, seed: u64) -> Option<&toml::Table> {
        self.find_point(task, seed).map(|point| &point.overrides)
    }

    /// Returns the point of the most specific scope that contains the run.
    fn find_point(&self, task: &str, seed: u64) -> Option<&VariantPoint> {
        let scopes = [
            OverrideScope::Run { task: task.into(), seed },
            OverrideScope::Task(task.into()),
            OverrideScope::AllRuns,
        ];
        scopes.iter().find_map(|scope| self.points.get(scope))?.as_ref()
    }

    /// Iterates over the config of each scope.
    pub fn list_configs(&self) -> impl Iterator<Item = &MethodConfig> {
        self.points.values().flatten().map(|point| &point.config)
    }

    /// Returns whether the variant uses no random numbers.
    pub fn is_deterministic(&self) -> bool {
        self.list_configs().all(|config| config.family == MethodFamily::Shallow)
    }

    /// Iterates over the tasks that `per_task` or `per_run` names.
    pub(crate) fn list_overridden_tasks(&self) -> impl Iterator<Item = &String> {
        self.points.keys().filter_map(|scope| match scope {
            OverrideScope::AllRuns => None,
            OverrideScope::Task(task) | OverrideScope::Run { task, .. } => Some(task),
        })
    }

    pub(crate) fn has_same_configs(&self, other: &Self) -> bool {
        self.points.values().zip(other.points.values()).all(|(left, right)| {
            left.as_ref().map(|point| &point.config) == right.as_ref().map(|point| &point.config)
        })
    }
}
