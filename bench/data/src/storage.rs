//! The data and cache directories, and the installation of missing data sets.

use std::{
    collections::BTreeMap,
    fs,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::DatasetLocation;
use shiftbench_core::{Digest, ProgressReporter, get_revisions};

use crate::{
    catalog::DatasetCatalogEntry,
    download::{create_file, download_source},
    file_listing::FileListing,
    images::shapes::{SHAPES_DATASET_NAME, generate_shapes},
};

#[derive(Clone)]
pub struct DataStorage {
    /// Holds one subdirectory per data set.
    pub data_directory: PathBuf,
    /// Holds only files that can be regenerated.
    pub cache_directory: PathBuf,
    pub progress: &'static dyn ProgressReporter,
}

impl DataStorage {
    /// By default the cache is in the user's cache directory, and the data is in the cache.
    pub fn new(
        data_directory: Option<PathBuf>,
        cache_directory: Option<PathBuf>,
        progress: &'static dyn ProgressReporter,
    ) -> Result<Self> {
        let cache_directory = cache_directory
            .or_else(|| Some(dirs::cache_dir()?.join("shiftbench")))
            .context("the user has no cache directory; set SHIFTBENCH_CACHE")?;
        let data_directory = data_directory.unwrap_or_else(|| cache_directory.join("data"));
        Ok(Self { data_directory, cache_directory, progress })
    }

    /// Lists a data set's files, after downloading or generating them if necessary.
    pub fn list_dataset(&self, location: &DatasetLocation) -> Result<FileListing> {
        match location {
            DatasetLocation::Directory(root) => FileListing::read(root, self.progress),
            DatasetLocation::Named { name, sha256: None, .. } if name == SHAPES_DATASET_NAME => {
                self.list_shapes()
            }
            DatasetLocation::Named { name, sha256, sources } => {
                self.fetch_dataset(&DatasetCatalogEntry::resolve(name, *sha256, sources)?)
            }
        }
    }

    /// Returns a data set's directory. Only a named data set is hashed and verified.
    pub fn resolve_directory(&self, location: &DatasetLocation) -> Result<PathBuf> {
        match location {
            DatasetLocation::Directory(root) => Ok(root.clone()),
            named => Ok(self.list_dataset(named)?.root),
        }
    }

    /// Returns the catalog entry that [`Self::list_dataset`] would have to download, if any.
    pub fn find_missing_dataset(&self, location: &DatasetLocation) -> Option<DatasetCatalogEntry> {
        let DatasetLocation::Named { name, sha256, sources } = location else { return None };
        if self.data_directory.join(name).exists() {
            return None;
        }
        DatasetCatalogEntry::resolve(name, *sha256, sources).ok()
    }

    /// Verifies the local copy, and installs one if it is missing. An existing copy is never changed.
    pub fn fetch_dataset(&self, entry: &DatasetCatalogEntry) -> Result<FileListing> {
        let directory = self.data_directory.join(&entry.name);
        if !directory.exists() {
            self.install_dataset(entry, &directory)?;
        }
        let listing = FileListing::read(&directory, self.progress)?;
        ensure!(
            listing.compute_digest() == entry.sha256,
            "{} is not the data set `{}`: its {} files have the content hash {}.\nIt must hold: {}.\n\
             Move it away to get a new copy, or use it as it is with --set dataset.root=DIR.",
            directory.display(),
            entry.name,
            listing.files.len(),
            listing.compute_digest(),
            entry.describe_contents(),
        );
        Ok(listing)
    }

    fn install_dataset(&self, entry: &DatasetCatalogEntry, directory: &Path) -> Result<()> {
        let install_with = |fill: &dyn Fn(&Path) -> Result<()>| {
            fill_atomically(directory, |staging| {
                fill(staging)?;
                let actual_digest = FileListing::read(staging, self.progress)?.compute_digest();
                ensure!(
                    actual_digest == entry.sha256,
                    "its content is not this data set (hash {actual_digest})"
                );
                Ok(())
            })
        };
        let mut failures = String::new();
        for source in &entry.sources {
            let download = |staging: &Path| download_source(source, staging, self.progress);
            match install_with(&download) {
                Ok(()) => return Ok(()),
                Err(error) => failures += &format!("\n  {}: {error:#}", source.url),
            }
        }
        if let Some(sample) = &entry.sample {
            let full_listing =
                self.fetch_dataset(&DatasetCatalogEntry::resolve(&sample.of, None, &[])?)?;
            return install_with(&|staging| copy_subset(&full_listing, sample.every, staging));
        }
        bail!(
            "cannot get the data set `{}`.{failures}\nPut a copy at {}, or point --data-dir at the parent directory of one.\n\
             It must hold: {}.",
            entry.name,
            directory.display(),
            entry.describe_contents(),
        )
    }

    fn list_shapes(&self) -> Result<FileListing> {
        let version = Digest::hash_json(&get_revisions(["generator/shapes"])).to_short_hex();
        let directory = self
            .cache_directory
            .join("generated")
            .join(format!("{}-{version}", SHAPES_DATASET_NAME));
        if !directory.exists() {
            self.progress.start_stage("generating the shapes data set", None);
            fill_atomically(&directory, generate_shapes)?;
        }
        FileListing::read(&directory, self.progress)
    }
}

/// Calls `fill` on a hidden sibling of `directory`, and renames it once it is complete.
fn fill_atomically(directory: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let parent = directory.parent().context("a data set's directory has a parent")?;
    let staging = fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".partial-").tempdir_in(parent))
        .with_context(|| format!("cannot write in {}", parent.display()))?;
    fill(staging.path())?;
    match fs::rename(staging.path(), directory) {
        // Another process finished first.
        Err(_) if directory.exists() => Ok(()),
        renamed => renamed.with_context(|| format!("cannot write {}", directory.display())),
    }
}

fn copy_subset(full_listing: &FileListing, every: usize, destination: &Path) -> Result<()> {
    let mut paths_by_directory: BTreeMap<_, Vec<&Path>> = BTreeMap::new();
    for (path, _) in &full_listing.files {
        paths_by_directory.entry(path.parent()).or_default().push(path);
    }
    for path in paths_by_directory.values().flat_map(|paths| paths.iter().step_by(every)) {
        io::copy(
            &mut File::open(full_listing.root.join(path))?,
            &mut create_file(&destination.join(path))?,
        )?;
    }
    Ok(())
}
