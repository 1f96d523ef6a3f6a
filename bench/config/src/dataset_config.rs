//! The validated `[dataset]` table: images or feature tables, local or known by name.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shiftbench_core::Digest;

use crate::keywords::{PreprocessingStep, SampleAxis};

#[derive(Clone, Debug, PartialEq)]
pub enum DatasetConfig {
    Images {
        location: DatasetLocation,
        /// Files to leave out, relative to the data set's directory.
        exclude: Vec<PathBuf>,
        /// If empty, the directory holds `<domain>/<class>/<image>`.
        lists: Vec<ListedDomain>,
    },
    /// The domains, in the order of the suite file.
    Tables(Vec<TableDomain>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DatasetLocation {
    Directory(PathBuf),
    /// A subdirectory of the data directory. It is verified by hash, and downloaded if missing.
    Named {
        name: String,
        sha256: Option<Digest>,
        sources: Vec<DownloadSource>,
    },
}

/// A URL from which a data set can be downloaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DownloadSource {
    /// A `.tar.gz` archive, or the directory that holds `files`.
    pub url: String,
    /// The data set's directory, relative to the archive's top-level directory.
    #[serde(default)]
    pub path: String,
    #[serde(default)]
    pub files: Vec<String>,
}

/// A domain whose images are named in files of `path label` lines.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedDomain {
    pub name: String,
    /// The base of the listed paths, relative to the data set's directory.
    pub root: PathBuf,
    pub lists: Vec<(ListSplit, PathBuf)>,
}

/// The split that an image list defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListSplit {
    Train,
    Validation,
    Test,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableDomain {
    /// Empty if a column of the file names the domains.
    pub name: String,
    /// The base directory of `file`.
    pub location: DatasetLocation,
    pub file: PathBuf,
    pub layout: TableLayout,
    pub preprocess: Vec<PreprocessingStep>,
}

/// Which variables or columns of a file hold the features and the labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableLayout {
    /// The variable of the features, or the only columns to read.
    pub features: Vec<String>,
    /// The variable, column or `.npy` file of the labels.
    pub labels: Option<String>,
    /// The variable, column or `.npy` file of the groups, which a split never divides.
    pub group: Option<String>,
    /// The variable, column or `.npy` file of each sample's domain.
    pub domain: Option<String>,
    pub sample_axis: Option<SampleAxis>,
    /// Columns that are not features.
    pub ignore: Vec<String>,
    /// The expected number of features. It identifies the sample axis of a matrix without labels.
    pub feature_dim: Option<usize>,
}

impl DatasetConfig {
    pub fn from_image_directory(location: DatasetLocation) -> Self {
        Self::Images { location, exclude: Vec::new(), lists: Vec::new() }
    }

    pub fn is_images(&self) -> bool {
        matches!(self, Self::Images { .. })
    }

    pub fn list_locations(&self) -> Vec<&DatasetLocation> {
        match self {
            Self::Images { location, .. } => vec![location],
            Self::Tables(domains) => domains.iter().map(|domain| &domain.location).collect(),
        }
    }
}

impl DatasetLocation {
    pub fn from_name(name: impl Into<String>) -> Self {
        Self::Named { name: name.into(), sha256: None, sources: Vec::new() }
    }
}
