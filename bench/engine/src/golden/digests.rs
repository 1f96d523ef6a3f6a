//! The results of golden runs, as stored in `golden/digests.json` and in the cache.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use shiftbench_core::write_atomically;

/// Golden results by platform and then by case label.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GoldenDigests(BTreeMap<String, BTreeMap<String, GoldenResult>>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct GoldenResult {
    /// The hash of the case's config and of the revisions of the components that it uses.
    pub inputs: String,
    /// The hash of the run's record, without its timings.
    pub outputs: String,
}

impl GoldenDigests {
    /// Returns the digests that were committed when this executable was built.
    pub fn load_committed() -> Self {
        serde_json::from_str(include_str!("../../../../golden/digests.json"))
            .expect("golden/digests.json is valid")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read_json = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        read_json().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn get(&self, platform: &str, label: &str) -> Option<&GoldenResult> {
        self.0.get(platform)?.get(label)
    }

    pub fn insert(&mut self, platform: &str, label: &str, result: GoldenResult) {
        self.0.entry(platform.into()).or_default().insert(label.into(), result);
    }

    /// Iterates over the platform, the case label and the result of every entry.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &GoldenResult)> {
        self.0.iter().flat_map(|(platform, cases)| {
            cases.iter().map(move |(label, result)| (platform.as_str(), label.as_str(), result))
        })
    }

    /// Returns whether `actual` has the stored outputs, or `None` if no outputs are stored for its
    /// inputs.
    pub fn check_result(&self, platform: &str, label: &str, actual: &GoldenResult) -> Option<bool> {
        let expected = self.get(platform, label)?;
        (expected.inputs == actual.inputs).then(|| expected.outputs == actual.outputs)
    }

    /// Replaces all entries of the platforms that `other` has.
    pub fn replace_platforms(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Returns the component that a case covers: its label up to the first colon.
pub fn get_covered_component(label: &str) -> &str {
    label.split_once(':').map_or(label, |(component, _)| component)
}
