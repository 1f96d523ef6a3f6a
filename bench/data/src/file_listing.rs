//! The files of a directory, with their content hashes.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use shiftbench_core::{Digest, ProgressReporter, SilentProgress};
use walkdir::WalkDir;

/// Every file under `root` with its hash, in the byte order of their paths.
pub struct FileListing {
    pub root: PathBuf,
    pub files: Vec<(PathBuf, Digest)>,
}

/// Hashing fewer files than this is too fast to need a progress bar.
const MIN_FILES_FOR_PROGRESS: usize = 20_000;

/// Returns the relative path of every file under `root`, in byte order.
pub fn list_files(root: &Path) -> Result<Vec<PathBuf>> {
    ensure!(root.is_dir(), "the data directory {} does not exist", root.display());
    let mut paths = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !is_system_file(&entry.file_name().to_string_lossy())) {
        let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
        if entry.file_type().is_file() {
            paths.push(entry.path().strip_prefix(root)?.to_owned());
        }
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

impl FileListing {
    pub fn read(root: &Path, progress: &dyn ProgressReporter) -> Result<Self> {
        Self::hash_files(root, list_files(root)?, progress)
    }

    /// Hashes `paths`, which are relative to `root`, and keeps their order.
    pub fn hash_files(
        root: &Path,
        paths: Vec<PathBuf>,
        progress: &dyn ProgressReporter,
    ) -> Result<Self> {
        let progress =
            if paths.len() < MIN_FILES_FOR_PROGRESS { &SilentProgress } else { progress };
        progress.start_stage(&format!("hashing {} files", paths.len()), Some(paths.len() as u64));
        let hash_one_file = |path: PathBuf| {
            let absolute_path = root.join(&path);
            progress.advance_stage(1);
            Ok((
                path,
                Digest::hash_file(&absolute_path)
                    .with_context(|| format!("cannot read {}", absolute_path.display()))?,
            ))
        };
        Ok(Self {
            root: root.into(),
            files: paths.into_par_iter().map(hash_one_file).collect::<Result<_>>()?,
        })
    }

    /// Removes the `excluded` files, each of which must be in the listing.
    pub fn exclude_files(mut self, excluded: &[PathBuf]) -> Result<Self> {
        for path in excluded {
            let position = self.files.iter().position(|(file, _)| file == path);
            self.files.remove(position.with_context(|| {
                format!("exclude: {} has no file {}", self.root.display(), path.display())
            })?);
        }
        Ok(self)
    }

    /// Returns what `find . -type f | LC_ALL=C sort | xargs -d '\n' sha256sum | sha256sum` prints
    /// in the directory, so that a copy can be verified without this program.
    pub fn compute_digest(&self) -> Digest {
        let mut text = String::new();
        for (path, digest) in &self.files {
            writeln!(text, "{digest}  ./{}", path.display())
                .expect("writing to a string cannot fail");
        }
        Digest::hash_bytes(text)
    }
}

/// Returns whether `name` is a hidden file, or metadata of a file manager or archiver.
fn is_system_file(name: &str) -> bool {
    name.starts_with('.')
        || ["thumbs.db", "desktop.ini", "__macosx"]
            .iter()
            .any(|system_name| name.eq_ignore_ascii_case(system_name))
}
