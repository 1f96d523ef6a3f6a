//! Reads and writes the results directory.

use std::{
    fmt, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shiftbench_core::write_atomically;

use crate::{baseline::GateBaseline, manifest::Manifest, record::RunRecord, run_lock::RunLock};

/// The version of the records and manifests that this code writes. Formats 2 and 3 only add
/// fields, so earlier files need no migration.
pub const STORE_FORMAT: u32 = 3;

/// The error for a file from a later version, which this version must not replace.
#[derive(Debug)]
pub struct NewerFormatError {
    path: PathBuf,
    format: u32,
}

impl fmt::Display for NewerFormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has format {}, from a newer shiftbench", self.path.display(), self.format)
    }
}

#[derive(Deserialize)]
struct FormatHeader {
    format: u32,
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// A directory with `runs/<run id>.json`, `suites/<suite>/<profile>.json` and
/// `baselines/<suite>/<profile>.json`.
pub struct ResultStore {
    root: PathBuf,
}

impl ResultStore {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn read_record(&self, run_id: &str) -> Result<Option<RunRecord>> {
        let path = self.record_path(run_id);
        let record: Option<RunRecord> = read_json(&path)?;
        let is_consistent = |record: &RunRecord| {
            record.key.run_id() == run_id
                && record.output().is_none_or(|run| !run.checkpoints.is_empty())
        };
        ensure!(
            record.iter().all(is_consistent),
            "{} is corrupt, or is the record of another run",
            path.display()
        );
        Ok(record)
    }

    pub fn write_record(&self, record: &RunRecord) -> Result<()> {
        // Records are not edited by hand, and pretty-printing would triple their size.
        let json = serde_json::to_string(&Versioned { format: STORE_FORMAT, content: record })?;
        write_atomically(&self.record_path(&record.key.run_id()), json + "\n")
    }

    /// Returns the ID of every stored run, in ascending order.
    pub fn list_run_ids(&self) -> Result<Vec<String>> {
        list_json_stems(&self.root.join("runs"))
    }

    pub fn read_manifest(&self, suite: &str, profile: &str) -> Result<Option<Manifest>> {
        let path = self.manifest_path(suite, profile);
        let manifest: Option<Manifest> = read_json(&path)?;
        let is_consistent = |manifest: &Manifest| {
            (&*manifest.suite, &*manifest.profile) == (suite, profile)
                && manifest
                    .list_all_runs()
                    .all(|run| run.row < manifest.rows.len() && run.task < manifest.tasks.len())
                && manifest.unscored.iter().all(|unscored| unscored.task < manifest.tasks.len())
        };
        ensure!(
            manifest.iter().all(is_consistent),
            "{} is corrupt, or is the manifest of another suite",
            path.display()
        );
        Ok(manifest)
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        write_json(&self.manifest_path(&manifest.suite, &manifest.profile), manifest)
    }

    pub fn read_baseline(&self, suite: &str, profile: &str) -> Result<Option<GateBaseline>> {
        read_json(&self.baseline_path(suite, profile))
    }

    pub fn write_baseline(
        &self,
        suite: &str,
        profile: &str,
        baseline: &GateBaseline,
    ) -> Result<()> {
        write_json(&self.baseline_path(suite, profile), baseline)
    }

    pub fn baseline_path(&self, suite: &str, profile: &str) -> PathBuf {
        self.root.join("baselines").join(suite).join(format!("{profile}.json"))
    }

    /// Locks a run. Returns `None` if another process holds its lock.
    pub fn try_lock_run(&self, run_id: &str) -> Result<Option<RunLock>> {
        RunLock::try_acquire(self.root.join("runs").join(format!(".{run_id}.lock")))
    }

    /// Returns every manifest that can be read.
    pub fn list_manifests(&self) -> Vec<Manifest> {
        let mut manifests = Vec::new();
        for entry in fs::read_dir(self.root.join("suites")).into_iter().flatten().flatten() {
            let suite = entry.file_name().to_string_lossy().into_owned();
            for profile in self.list_profiles(&suite).unwrap_or_default() {
                manifests.extend(self.read_manifest(&suite, &profile).ok().flatten());
            }
        }
        manifests
    }

    /// Returns the record whose ID is the only one that starts with `id_prefix`.
    pub fn find_record(&self, id_prefix: &str) -> Result<RunRecord> {
        let run_ids = self.list_run_ids()?;
        let run_id = find_run_id(id_prefix, &run_ids, "the results directory")?;
        self.read_record(run_id)?.with_context(|| format!("the record {run_id} was just removed"))
    }

    /// Returns the profiles of `suite` that have a manifest.
    pub fn list_profiles(&self, suite: &str) -> Result<Vec<String>> {
        list_json_stems(&self.root.join("suites").join(suite))
    }

    fn record_path(&self, run_id: &str) -> PathBuf {
        self.root.join("runs").join(format!("{run_id}.json"))
    }

    fn manifest_path(&self, suite: &str, profile: &str) -> PathBuf {
        self.root.join("suites").join(suite).join(format!("{profile}.json"))
    }
}

fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    write_atomically(
        path,
        serde_json::to_string_pretty(&Versioned { format: STORE_FORMAT, content })? + "\n",
    )
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let format_corrupt_error = || format!("{} is corrupt", path.display());
    let FormatHeader { format } =
        serde_json::from_slice(&bytes).with_context(format_corrupt_error)?;
    ensure!(format <= STORE_FORMAT, NewerFormatError { path: path.into(), format });
    serde_json::from_slice(&bytes).map(Some).with_context(format_corrupt_error)
}

fn list_json_stems(directory: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot list {}", directory.display()))?,
    };
    let mut list_json_stems = Vec::new();
    for entry in entries {
        list_json_stems
            .extend(entry?.file_name().to_string_lossy().strip_suffix(".json").map(String::from));
    }
    list_json_stems.sort();
    Ok(list_json_stems)
}

/// Returns the only one of `run_ids` that starts with `id_prefix`. `owner` names the list in errors.
pub fn find_run_id<'a>(
    id_prefix: &str,
    run_ids: impl IntoIterator<Item = &'a String>,
    owner: &str,
) -> Result<&'a String> {
    let lowercase_prefix = id_prefix.to_lowercase();
    let matches: Vec<&String> =
        run_ids.into_iter().filter(|id| id.starts_with(&lowercase_prefix)).collect();
    match matches[..] {
        [run_id] => Ok(run_id),
        [] => bail!("{owner} has no run `{id_prefix}`; a report's runs.csv lists the ids"),
        [first, second, ..] => {
            bail!("`{id_prefix}` starts several run ids, such as {first} and {second}")
        }
    }
}
