//! Loads the feature tables of a suite.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use shiftbench_config::{TableDomain, TableLayout};
use shiftbench_core::{Digest, MemoCache};
use tracing::warn;

use crate::{
    dataset::{
        MultiDomainDataset, NamedSample, Sample, SampleOrigin, SplitAssignment, normalize_name,
        reject_similar_names,
    },
    storage::DataStorage,
    tables::{feature_table::FeatureTable, reader::read_table},
};

pub struct LoadedTable {
    pub config: TableDomain,
    pub path: PathBuf,
    pub table: FeatureTable,
    /// Covers the row order too, because it breaks ties between nearest neighbors.
    pub digest: Digest,
    row_digests: Vec<Digest>,
}

/// Returns one table per domain, in the order of `domains`.
pub(crate) fn load_tables(
    domains: &[TableDomain],
    storage: &DataStorage,
) -> Result<Vec<LoadedTable>> {
    // Labeled tables are read first, because they determine the feature count of the others.
    let mut read_order: Vec<&TableDomain> = domains.iter().collect();
    read_order.sort_by_key(|domain| domain.layout.labels.is_none());
    let directories = MemoCache::default();

    let mut loaded_tables: Vec<LoadedTable> = Vec::new();
    for domain in read_order {
        let directory = directories
            .get_or_try_insert(&domain.location, || storage.resolve_directory(&domain.location))?;
        let path = directory.join(&domain.file);
        let feature_dim = loaded_tables.first().map(|first| first.table.feature_dim);
        let layout = TableLayout { feature_dim, ..domain.layout.clone() };
        let tables_by_name = if layout.domain.is_some() {
            read_table(&path, &layout)?.split_by_domain()
        } else {
            let table =
                read_table(&path, &layout).with_context(|| format!("domain {}", domain.name))?;
            BTreeMap::from([(domain.name.clone(), table)])
        };
        let names: Vec<String> = tables_by_name.keys().cloned().collect();
        reject_similar_names("domains", &names, |_, _| false)?;

        for (name, mut table) in tables_by_name {
            if layout.domain.is_some() && table.sample_count() == 1 {
                warn!("the domain {name:?} has only one row; is it misspelled?");
            }
            for column_names in
                loaded_tables.iter().filter_map(|earlier| earlier.table.columns.as_ref())
            {
                table.reorder_columns(column_names);
            }
            let config = TableDomain { name, ..domain.clone() };
            let row_digests = table.hash_rows();
            loaded_tables.push(LoadedTable {
                config,
                path: path.clone(),
                digest: table.compute_digest(&row_digests),
                row_digests,
                table,
            });
        }
    }
    loaded_tables
        .sort_by_key(|loaded| domains.iter().position(|domain| domain.name == loaded.config.name));
    Ok(loaded_tables)
}

pub(crate) fn create_table_dataset(tables: &[LoadedTable]) -> MultiDomainDataset {
    let mut named_domains = Vec::new();
    for LoadedTable { config, table, row_digests, .. } in tables {
        let mut samples = Vec::new();
        for (row_index, &content) in row_digests.iter().enumerate() {
            let mut sample = Sample::new(content, None, SampleOrigin::Row(row_index));
            if let Some(group) = table.groups.get(row_index) {
                sample.split = SplitAssignment::Group(Digest::hash_bytes(normalize_name(group)));
            }
            samples.push(NamedSample { class_name: table.labels.get(row_index).cloned(), sample });
        }
        named_domains.push((config.name.clone(), samples));
    }
    MultiDomainDataset::from_named_samples(named_domains)
}

impl LoadedTable {
    /// Rejects a table whose features differ from those of `other` in number or in name.
    pub fn validate_same_columns(&self, other: &Self) -> Result<()> {
        let path = self.path.display();
        let other_path = other.path.display();
        ensure!(
            self.table.feature_dim == other.table.feature_dim,
            "{path} has {} features in each row, and {other_path} has {}",
            self.table.feature_dim,
            other.table.feature_dim
        );
        let names = self.table.columns.iter().flatten();
        for (name, other_name) in names.zip(other.table.columns.iter().flatten()) {
            ensure!(
                name == other_name,
                "{path} has the column `{name}` where {other_path} has `{other_name}`; name the same features alike"
            );
        }
        Ok(())
    }
}
