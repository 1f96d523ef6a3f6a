//! The list of runs in a suite's tables. With it, a report needs neither the data nor a device.

use std::{collections::BTreeMap, ops::Not};

use serde::{Deserialize, Serialize};
use shiftbench_config::{Protocol, PublishedResults, SweepClaim};
use shiftbench_core::{Digest, SelectionCriterion};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub suite: String,
    /// The name of the suite's file, without its directory. Empty for a built-in suite.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub file: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub featured: String,
    #[serde(default, skip_serializing_if = "PublishedResults::is_empty")]
    pub published: PublishedResults,
    pub profile: String,
    /// The `--set` arguments, with paths left out.
    pub overrides: Vec<String>,
    pub protocol: Protocol,
    pub selection: SelectionCriterion,
    /// The criterion that selects among the points of a sweep or search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pick: Option<SelectionCriterion>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub on_images: bool,
    pub rows: Vec<ManifestRow>,
    pub tasks: Vec<String>,
    /// For each task, the names of its sources in record order, followed by its target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub task_domains: Vec<Vec<String>>,
    /// The indices of the tasks whose targets keep only some classes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partial_tasks: Vec<usize>,
    /// The tasks that have no accuracy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscored: Vec<UnscoredTask>,
    /// Whether the runs are DomainBed's. Each criterion then selects both hyperparameters and
    /// checkpoints, as DomainBed does.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub imported: bool,
    pub seeds: Vec<u64>,
    /// Whether no method uses random numbers, so that each cell is a single run.
    pub deterministic: bool,
    /// Every run of the suite, regardless of `--only`.
    pub runs: Vec<ManifestRun>,
    /// For `domain-validation`: each run of a sweep or search, repeated without each source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub validation_runs: Vec<ManifestRun>,
}

/// A task whose target has no labels, or that has no target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnscoredTask {
    pub task: usize,
    /// The name of each sample in prediction order: a relative image path or a row number.
    pub samples: Vec<String>,
    /// The values of the table's first ignored column, if it has one.
    pub ids: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ManifestRow {
    pub label: String,
    /// The swept values. A method with a sweep has several rows, one of which is its default.
    pub variant: String,
    pub is_default: bool,
    pub baseline: String,
    /// The names of the row's terms.
    pub methods: Vec<String>,
    /// Whether all seeds of this row name one run, in a suite whose other rows use random numbers.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub deterministic: bool,
    /// Whether the row trains on labels of the target.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub upper_bound: bool,
    /// The range of each hyperparameter that the row's search samples.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(rename = "space")]
    pub search_space: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<SweepClaim>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestRun {
    /// Indices into the manifest's rows and tasks.
    pub row: usize,
    pub task: usize,
    pub seed: u64,
    pub identity: Digest,
    /// The run's ID under the code and platform that wrote the manifest.
    pub run_id: String,
    /// The values that a search sampled.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(rename = "drawn")]
    pub sampled_values: String,
}

impl ManifestRow {
    /// Returns the label, followed by the variant if there is one.
    pub fn format_title(&self) -> String {
        format!("{} {}", self.label, self.variant).trim_end().into()
    }
}

impl Manifest {
    /// Iterates over `runs` and then `validation_runs`.
    pub fn list_all_runs(&self) -> impl Iterator<Item = &ManifestRun> {
        self.runs.iter().chain(&self.validation_runs)
    }
}
