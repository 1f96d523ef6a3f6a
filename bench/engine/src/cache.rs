//! The layout of the cache directory. Everything in it can be recomputed or downloaded again.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use shiftbench_core::Digest;
use tempfile::TempDir;

/// A subdirectory of the cache.
pub struct CacheDirectory {
    pub name: &'static str,
    file_extension: &'static str,
    pub description: &'static str,
    /// Whether its files can be recomputed quickly and without a network.
    pub is_cheap: bool,
}

const fn define_directory(
    name: &'static str,
    file_extension: &'static str,
    description: &'static str,
    is_cheap: bool,
) -> CacheDirectory {
    CacheDirectory { name, file_extension, description, is_cheap }
}

const FEATURES: CacheDirectory =
    define_directory("features", "f32", "features of frozen backbones", true);
const RESUME: CacheDirectory =
    define_directory("resume", "state", "the state of unfinished runs", false);
const MODELS: CacheDirectory =
    define_directory("models", "weights", "the last and selected weights of finished runs", false);
const PROVENANCE: CacheDirectory =
    define_directory("notes", "json", "the provenance of runs, for verify and diff", false);
const LOGS: CacheDirectory =
    define_directory("logs", "log", "the output of external programs", false);
const GOLDEN: CacheDirectory =
    define_directory("golden", "json", "the results of golden runs", false);
pub const CACHE_DIRECTORIES: [CacheDirectory; 8] = [
    define_directory("images", "rgb", "decoded images", true),
    FEATURES,
    RESUME,
    MODELS,
    PROVENANCE,
    LOGS,
    GOLDEN,
    define_directory("weights", "safetensors", "pretrained weights", false),
];

impl CacheDirectory {
    /// Returns whether `file_name` has the form of a cache file. The user chooses the cache
    /// directory, so it may contain unrelated files.
    pub fn is_cache_file(&self, file_name: &str) -> bool {
        let Some(stem) = file_name.strip_suffix(&format!(".{}", self.file_extension)) else {
            return false;
        };
        let is_digest = stem.len() >= 16 && stem.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        is_digest || stem.starts_with("timm--")
    }
}

pub struct Cache {
    pub root: PathBuf,
}

impl Cache {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub(crate) fn get_features_path(&self, key: Digest) -> PathBuf {
        self.get_path(&FEATURES, &key.to_short_hex())
    }

    pub fn get_resume_path(&self, run_id: &str) -> PathBuf {
        self.get_path(&RESUME, run_id)
    }

    /// Returns the path of a run's weights after its last step.
    pub fn get_last_weights_path(&self, run_id: &str) -> PathBuf {
        self.get_path(&MODELS, run_id)
    }

    /// Returns the path of a run's weights at the selected checkpoint, if that is not the last.
    pub fn get_selected_weights_path(&self, run_id: &str) -> PathBuf {
        self.get_path(&MODELS, &format!("{run_id}-c"))
    }

    pub(crate) fn get_log_path(&self, run_id: &str) -> PathBuf {
        self.get_path(&LOGS, run_id)
    }

    pub(crate) fn get_provenance_path(&self, subject: Digest) -> PathBuf {
        self.get_path(&PROVENANCE, &subject.to_short_hex())
    }

    pub(crate) fn get_golden_path(&self, key: Digest) -> PathBuf {
        self.get_path(&GOLDEN, &key.to_short_hex())
    }

    /// Returns the directory of the status files and logs of the job arrays with this `key`.
    pub(crate) fn get_slurm_directory(&self, key: Digest) -> PathBuf {
        self.root.join("slurm").join(key.to_short_hex())
    }

    /// The system's temporary directory is often too small for a copy of a data set.
    pub(crate) fn create_temporary_directory(&self) -> Result<TempDir> {
        fs::create_dir_all(&self.root)
            .and_then(|()| tempfile::Builder::new().prefix("job-").tempdir_in(&self.root))
            .with_context(|| format!("cannot write in {}", self.root.display()))
    }

    fn get_path(&self, directory: &CacheDirectory, stem: &str) -> PathBuf {
        self.root.join(directory.name).join(format!("{stem}.{}", directory.file_extension))
    }
}

/// Returns `": "` and the start of the last line of a log, or an empty string if it has no text.
pub(crate) fn read_last_log_line(log_path: &Path) -> String {
    const MAX_LENGTH: usize = 300;
    let bytes = fs::read(log_path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let Some(line) = text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty()) else {
        return String::new();
    };
    let printable: String = line.chars().filter(|c| !c.is_control()).take(MAX_LENGTH).collect();
    format!(": {printable}")
}
