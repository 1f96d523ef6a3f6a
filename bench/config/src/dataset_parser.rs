//! Parses the `[dataset]` table.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use shiftbench_core::Digest;
use toml::Spanned;

use crate::{
    dataset_config::{
        DatasetConfig, DatasetLocation, DownloadSource, ListSplit, ListedDomain, TableDomain,
        TableLayout,
    },
    document::{SuiteDocument, TomlNode},
    keywords::{PreprocessingStep, SampleAxis},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct RawDataset {
    /// The directory of `<domain>/<class>/<image>`, or the base of table and image paths.
    root: Option<PathBuf>,
    /// A public data set, or a subdirectory of the data directory with this `sha256`.
    #[schemars(with = "Option<String>")]
    name: Option<Spanned<String>>,
    #[schemars(with = "Option<String>")]
    sha256: Option<Digest>,
    #[serde(default)]
    sources: Vec<DownloadSource>,
    /// Steps for feature tables, applied in order within each domain.
    #[schemars(with = "Option<Vec<PreprocessingStep>>")]
    preprocess: Option<Spanned<Vec<PreprocessingStep>>>,
    /// Images to leave out.
    #[schemars(with = "Option<Vec<PathBuf>>")]
    exclude: Option<Spanned<Vec<PathBuf>>>,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, RawDomain>")]
    domains: BTreeMap<Spanned<String>, RawDomain>,
    /// One table that holds every domain.
    #[schemars(with = "Option<PathBuf>")]
    file: Option<Spanned<PathBuf>>,
    /// The column of `file` that names each row's domain.
    domain: Option<String>,
    /// The column of `file` that holds the classes.
    labels: Option<String>,
    features: Option<String>,
    /// Columns that are not features, in every table.
    ignore: Option<Vec<String>>,
    /// A column, such as a patient ID, whose groups a split never divides.
    group: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct RawDomain {
    /// A feature table.
    #[schemars(with = "Option<PathBuf>")]
    file: Option<Spanned<PathBuf>>,
    /// A known data set that holds the file.
    #[schemars(with = "Option<String>")]
    dataset: Option<Spanned<String>>,
    features: Option<String>,
    /// The variable or column of the labels. A domain without labels can only be a target.
    labels: Option<String>,
    samples: Option<SampleAxis>,
    ignore: Option<Vec<String>>,
    group: Option<String>,
    preprocess: Option<Vec<PreprocessingStep>>,
    /// A file of `path label` lines with all of the domain's images.
    list: Option<PathBuf>,
    /// The list that a source trains on.
    train: Option<PathBuf>,
    /// The list that a source holds out.
    validation: Option<PathBuf>,
    /// The list that a target is scored on.
    test: Option<PathBuf>,
    /// The base of the listed paths, relative to the data set's directory.
    root: Option<PathBuf>,
}

/// Parses `node`. Relative paths start at `base_directory`, unless a `--set` assigned them.
pub(crate) fn parse_dataset(
    document: &SuiteDocument,
    base_directory: &Path,
    node: TomlNode,
) -> Result<DatasetConfig> {
    let parser = DatasetParser { document, base_directory, span: node.span() };
    let is_root_overridden =
        node.get_ref().get("root").is_some_and(|root| document.is_override(root.span()));
    let raw: RawDataset = document.deserialize_node(node, &[])?;
    let location = parser.parse_location(&raw, is_root_overridden)?;
    let has_tables = raw.file.is_some() || raw.domains.values().any(|domain| domain.file.is_some());
    if has_tables {
        parser.parse_tables(raw, &location)
    } else {
        parser.parse_images(raw, location)
    }
}

struct DatasetParser<'a> {
    document: &'a SuiteDocument,
    base_directory: &'a Path,
    /// The span of the `[dataset]` table.
    span: Range<usize>,
}

impl DatasetParser<'_> {
    fn parse_location(
        &self,
        raw: &RawDataset,
        is_root_overridden: bool,
    ) -> Result<DatasetLocation> {
        let is_local = raw.name.is_none() && raw.sha256.is_none() && raw.sources.is_empty();
        let names_files = raw.file.is_some() || !raw.domains.is_empty();
        Ok(match (&raw.root, &raw.name) {
            // `--set dataset.root=...` redirects any suite to a directory.
            (Some(root), _) if is_root_overridden => DatasetLocation::Directory(root.clone()),
            (Some(root), _) if is_local => {
                DatasetLocation::Directory(self.base_directory.join(root))
            }
            (None, _) if is_local && names_files => {
                DatasetLocation::Directory(self.base_directory.into())
            }
            (root, Some(name)) if root.is_none() || self.document.is_override(name.span()) => {
                let name = self.document.validate_directory_name(name)?;
                DatasetLocation::Named { name, sha256: raw.sha256, sources: raw.sources.clone() }
            }
            _ => {
                let message = "a data set has `root`, or `domains`, or `file`, or `name` with optional `sha256` and `sources`";
                return Err(self.document.create_error(self.span.clone(), message));
            }
        })
    }

    fn parse_images(&self, raw: RawDataset, location: DatasetLocation) -> Result<DatasetConfig> {
        if let Some(steps) = raw.preprocess {
            let message = "dataset.preprocess applies to tables; for images, set `preprocess` in the methods on frozen features";
            return Err(self.document.create_error(steps.span(), message));
        }
        let column_keys = [raw.domain, raw.labels, raw.features, raw.group];
        if raw.ignore.is_some() || column_keys.iter().any(Option::is_some) {
            let message = "the data set names columns but has no table; give it a `file`";
            return Err(self.document.create_error(self.span.clone(), message));
        }
        let mut lists = Vec::new();
        for (name, domain) in sort_by_file_order(raw.domains) {
            lists.push(self.parse_listed_domain(name, domain)?);
        }
        let exclude = raw.exclude.map(Spanned::into_inner).unwrap_or_default();
        Ok(DatasetConfig::Images { location, exclude, lists })
    }

    fn parse_listed_domain(
        &self,
        name: Spanned<String>,
        mut raw: RawDomain,
    ) -> Result<ListedDomain> {
        let root = raw.root.take().unwrap_or_default();
        let paths =
            match (raw.list.take(), raw.train.take(), raw.validation.take(), raw.test.take()) {
                (Some(only_list), None, None, None) | (None, None, None, Some(only_list)) => {
                    Some([Some(only_list), None, None])
                }
                (None, Some(train), validation, test) => Some([Some(train), validation, test]),
                _ => None,
            };
        let has_table_keys = raw != RawDomain::default();
        let (Some(paths), false) = (paths, has_table_keys) else {
            let message = "a domain has a table's `file`, or a `list` of images, or `train` with optional `validation` and `test` lists";
            return Err(self.document.create_error(name.span(), message));
        };
        let mut lists = Vec::new();
        for (split, path) in
            [ListSplit::Train, ListSplit::Validation, ListSplit::Test].into_iter().zip(paths)
        {
            if let Some(path) = path {
                lists.push((split, self.base_directory.join(path)));
            }
        }
        Ok(ListedDomain { name: name.into_inner(), root, lists })
    }

    fn parse_tables(&self, raw: RawDataset, location: &DatasetLocation) -> Result<DatasetConfig> {
        let document = self.document;
        if let Some(exclude) = raw.exclude {
            let message = "`exclude` names images, and this data set has tables";
            return Err(document.create_error(exclude.span(), message));
        }
        let RawDataset { file, domain, labels, features, ignore, group, mut domains, .. } = raw;
        let single_table = RawDomain { file, labels, features, ..RawDomain::default() };
        if domains.is_empty() && domain.is_some() && single_table.labels.is_some() {
            domains.insert(Spanned::new(self.span.clone(), String::new()), single_table);
        } else if single_table != RawDomain::default() || domain.is_some() {
            let message = "one table has `file`, `domain` and `labels`; several have a `file` and `labels` in each of `domains`";
            return Err(document.create_error(self.span.clone(), message));
        }
        let default_preprocess = raw.preprocess.map(Spanned::into_inner).unwrap_or_default();

        let mut tables = Vec::new();
        for (name, table) in sort_by_file_order(domains) {
            let list_keys = [table.list, table.train, table.validation, table.test, table.root];
            let has_lists = list_keys.iter().any(Option::is_some);
            let (Some(file), false) = (table.file, has_lists) else {
                let message = "among tables, a domain has a `file` and no list of images";
                return Err(document.create_error(name.span(), message));
            };
            let location = match table.dataset {
                _ if document.is_override(file.span()) => {
                    DatasetLocation::Directory(PathBuf::new())
                }
                Some(name) => DatasetLocation::from_name(document.validate_directory_name(&name)?),
                None => location.clone(),
            };
            let layout = TableLayout {
                features: table.features.into_iter().collect(),
                labels: table.labels,
                group: table.group.or_else(|| group.clone()),
                domain: domain.clone(),
                sample_axis: table.samples,
                ignore: table.ignore.or_else(|| ignore.clone()).unwrap_or_default(),
                feature_dim: None,
            };
            tables.push(TableDomain {
                name: name.into_inner(),
                location,
                file: file.into_inner(),
                layout,
                preprocess: table.preprocess.unwrap_or_else(|| default_preprocess.clone()),
            });
        }
        Ok(DatasetConfig::Tables(tables))
    }
}

fn sort_by_file_order(
    domains: BTreeMap<Spanned<String>, RawDomain>,
) -> Vec<(Spanned<String>, RawDomain)> {
    let mut domains: Vec<_> = domains.into_iter().collect();
    domains.sort_by_key(|(name, _)| name.span().start);
    domains
}
