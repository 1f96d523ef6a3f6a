//! Detects uncommitted edits that change results, before a record or a cache file is reused.
//!
//! The golden runs are executed once per executable and platform. Their results are compared with
//! the committed digests or, on a platform without any, with the first results that this cache saw.

use std::{collections::BTreeSet, fs, os::unix::fs::MetadataExt, path::PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use shiftbench_core::{CURRENT_EXECUTABLE, CodeVersion, Digest, write_atomically};
use tracing::{debug, warn};

use crate::{
    cache::Cache,
    experiment::Experiment,
    golden::{
        cases::execute_golden_cases,
        digests::{GoldenDigests, get_covered_component},
    },
    plan::Plan,
    planned_run::PlannedRun,
    shutdown::is_shutdown_requested,
};

/// What the golden runs have shown about one executable.
#[derive(Default, Serialize, Deserialize)]
struct VerificationState {
    /// Pairs of a platform and a component.
    checked: BTreeSet<(String, String)>,
    modified_components: BTreeSet<String>,
}

/// Returns the code version as far as earlier commands have verified it. Executes nothing.
pub fn read_code_version(cache: &Cache) -> Result<CodeVersion> {
    Ok(CodeVersion { modified_components: read_state(cache)?.modified_components })
}

/// Executes the golden runs of those `components` that this executable has not checked yet.
fn verify_components(
    experiment: &Experiment,
    components: &BTreeSet<String>,
) -> Result<CodeVersion> {
    let cache = &experiment.context.cache;
    let platform = experiment.context.resources.platform.to_string();
    let mut state = read_state(cache)?;
    let mut unchecked = components.clone();
    unchecked.retain(|component| state.checked.insert((platform.clone(), component.clone())));

    if !unchecked.is_empty() {
        debug!("executing the golden runs of {unchecked:?}");
        let actual = execute_golden_cases(experiment, &unchecked)?;
        ensure!(!is_shutdown_requested(), "interrupted");
        state.modified_components.extend(find_modified_components(cache, &actual)?);
        write_atomically(&get_state_path(cache)?, serde_json::to_vec(&state)?)?;
    }
    for component in state.modified_components.intersection(components) {
        warn!(
            "the golden runs of `{component}` differ from those of its revision, so its \
             runs are keyed by the hash of this executable"
        );
    }
    Ok(CodeVersion { modified_components: state.modified_components })
}

fn find_modified_components(cache: &Cache, actual: &GoldenDigests) -> Result<BTreeSet<String>> {
    let committed = GoldenDigests::load_committed();
    let first_seen_path = cache.get_golden_path(Digest::hash_bytes("first seen"));
    let mut first_seen = GoldenDigests::read(&first_seen_path).unwrap_or_default();

    let mut modified_components = BTreeSet::new();
    for (platform, label, result) in actual.iter() {
        // Entries of earlier revisions are kept, so that switching branches loses no reference.
        let versioned_label = format!("{label} @ {}", result.inputs);
        let is_unchanged = committed
            .check_result(platform, label, result)
            .or_else(|| first_seen.check_result(platform, &versioned_label, result));
        match is_unchanged {
            Some(true) => {}
            Some(false) => {
                modified_components.insert(get_covered_component(label).to_owned());
            }
            None => first_seen.insert(platform, &versioned_label, result.clone()),
        }
    }
    first_seen.write(&first_seen_path)?;
    Ok(modified_components)
}

/// Returns an empty state if the file is missing or corrupt, which only repeats the golden runs.
fn read_state(cache: &Cache) -> Result<VerificationState> {
    let json = fs::read(get_state_path(cache)?).unwrap_or_default();
    Ok(serde_json::from_slice(&json).unwrap_or_default())
}

/// The executable is identified by its size and modification time. Hashing it would take longer
/// than a small suite does.
fn get_state_path(cache: &Cache) -> Result<PathBuf> {
    let metadata = fs::metadata(CURRENT_EXECUTABLE)?;
    let key = Digest::hash_json(&(metadata.len(), metadata.mtime(), metadata.mtime_nsec()));
    Ok(cache.get_golden_path(key))
}

/// Returns the runs of `plan`, with keys that reflect the golden runs of their components.
pub fn list_verified_runs<'a>(plan: &'a Plan) -> Result<Vec<PlannedRun<'a>>> {
    let runs = plan.list_runs()?;
    let components = runs.iter().flat_map(|run| run.revisions.keys().cloned()).collect();
    let code_version = verify_components(plan.experiment, &components)?;
    if code_version.modified_components.is_empty() {
        return Ok(runs);
    }
    plan.experiment.context.code_version.get_or_init(|| code_version);
    plan.list_runs()
}
