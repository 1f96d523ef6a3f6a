//! The catalog of data sets that are known by name.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use shiftbench_config::DownloadSource;
use shiftbench_core::Digest;

/// A data set with a known content hash, and the sources that it can be downloaded from.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatasetCatalogEntry {
    pub name: String,
    pub credit: String,
    pub sha256: Digest,
    #[serde(rename = "classes")]
    pub class_count: usize,
    /// The sample count of each domain.
    pub domains: BTreeMap<String, usize>,
    #[serde(default)]
    pub sources: Vec<DownloadSource>,
    pub sample: Option<SubsetDefinition>,
}

/// A subset of another data set: every `every`th file of each directory, sorted by name.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubsetDefinition {
    pub of: String,
    pub every: usize,
}

impl DatasetCatalogEntry {
    pub fn list_all() -> Vec<Self> {
        #[derive(Deserialize)]
        struct Catalog {
            dataset: Vec<DatasetCatalogEntry>,
        }
        toml::from_str::<Catalog>(include_str!("../datasets.toml"))
            .expect("the catalog is valid")
            .dataset
    }

    /// Returns the catalog entry that a suite names, or a custom entry if the suite gives another
    /// hash. The suite's `sources` are tried first.
    pub fn resolve(name: &str, sha256: Option<Digest>, sources: &[DownloadSource]) -> Result<Self> {
        let catalog = Self::list_all();
        let known_entry = catalog
            .iter()
            .find(|entry| entry.name == name && sha256.is_none_or(|hash| hash == entry.sha256));
        let create_custom_entry = |sha256| Self {
            name: name.into(),
            credit: String::new(),
            class_count: 0,
            sha256,
            domains: BTreeMap::new(),
            sources: Vec::new(),
            sample: None,
        };
        let mut entry =
            known_entry.cloned().or(sha256.map(create_custom_entry)).with_context(|| {
                let names: Vec<&str> = catalog.iter().map(|entry| entry.name.as_str()).collect();
                format!(
                    "unknown data set `{name}` (known: {}); for your own, give `root` or `sha256`",
                    names.join(", ")
                )
            })?;
        entry.sources.splice(0..0, sources.iter().cloned());
        Ok(entry)
    }

    /// Describes the expected contents, for error messages.
    pub fn describe_contents(&self) -> String {
        let domains =
            self.domains.iter().map(|(name, count)| format!("{name} ({count} samples), "));
        let files = self
            .sources
            .first()
            .into_iter()
            .flat_map(|source| &source.files)
            .map(|file| format!("{file}, "));
        format!("{}content hash {}", files.chain(domains).collect::<String>(), self.sha256)
    }
}
