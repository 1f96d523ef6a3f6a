//! What `verify`, `export` and `diff` need to know about a run. It contains paths, so it is stored
//! in the cache instead of the record.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    env, fs,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shiftbench_core::Digest;
use shiftbench_data::{Domain, SampleOrigin, format_path_suffix};
use shiftbench_store::{Manifest, ResultStore, RunRecord};

use crate::{
    cache::Cache,
    domainbed::record_conversion::get_imported_fingerprint,
    options::{ComputeOptions, DirectoryOptions, SuiteOptions},
    plan::Plan,
    planned_run::PlannedRun,
};

/// The error of a recorded run that its suite no longer plans.
pub const RUN_NOT_PLANNED_MESSAGE: &str = "the suite no longer gives this run: its config or data have changed, \
    or `auto` means another precision here. Run `bench` and `diff` the two, or add --set";

/// The command that planned a run. It is stored under the run's identity.
#[derive(Serialize, Deserialize)]
struct Invocation {
    #[serde(rename = "folder")]
    working_directory: PathBuf,
    suite: String,
    profile: String,
    set: Vec<String>,
}

/// The content hash and the class of each sample, by its file or row. It is stored under the
/// domain's hash.
type DomainContents = BTreeMap<String, (String, String)>;

pub fn write_provenance(plan: &Plan, options: &SuiteOptions, runs: &[&PlannedRun]) -> Result<()> {
    let cache = &plan.experiment.context.cache;
    let invocation = Invocation {
        working_directory: env::current_dir()?,
        suite: options.suite.clone(),
        profile: plan.experiment.suite.profile.clone(),
        set: options.set.clone(),
    };
    let mut visited_domains = HashSet::new();
    for run in runs {
        write_entry(cache, run.key.identity, &invocation)?;
        for subset in run.data.subsets() {
            let digest = subset.domain.digest;
            if visited_domains.insert(digest) && !cache.get_provenance_path(digest).exists() {
                write_entry(cache, digest, &list_contents(&subset.domain, &run.data.classes))?;
            }
        }
    }
    Ok(())
}

/// Changes to the directory in which the run of `record` was started, and returns the options that
/// plan it again. `extra_overrides` are applied after the original ones.
pub fn restore_invocation(
    record: &RunRecord,
    directories: &DirectoryOptions,
    compute: &ComputeOptions,
    extra_overrides: &[String],
) -> Result<SuiteOptions> {
    ensure!(
        record.key.code != get_imported_fingerprint(),
        "the run was imported, and only DomainBed can repeat it"
    );
    let identity = record.key.identity;
    let invocation = match read_entry::<Invocation>(&directories.open_cache()?, identity) {
        Some(invocation) if invocation.working_directory.is_dir() => invocation,
        _ => find_invocation_in_manifests(identity, &directories.open_store())?,
    };
    let directory = &invocation.working_directory;
    env::set_current_dir(directory).with_context(|| {
        format!("cannot enter {}, where the run was started", directory.display())
    })?;
    Ok(SuiteOptions {
        suite: invocation.suite,
        profile: Some(invocation.profile),
        only: Vec::new(),
        set: [&invocation.set, extra_overrides].concat(),
        compute: ComputeOptions {
            threads: record.key.platform.threads.try_into()?,
            ..compute.clone()
        },
    })
}

/// Describes each sample that differs between two domains, or returns `None` if the cache does not
/// know both.
pub fn list_changed_samples(
    cache: &Cache,
    old_digest: Digest,
    new_digest: Digest,
) -> Option<BTreeSet<String>> {
    let old: DomainContents = read_entry(cache, old_digest)?;
    let new: DomainContents = read_entry(cache, new_digest)?;
    let mut changes = BTreeSet::new();
    for (left, right, one_sided_change) in [(&old, &new, "removed"), (&new, &old, "added")] {
        // A sample that was only renamed has not changed.
        let right_samples: BTreeSet<_> = right.values().collect();
        for (name, sample) in left.iter().filter(|(_, sample)| !right_samples.contains(sample)) {
            let change = match right.get(name) {
                Some((content, _)) if *content == sample.0 => "relabelled",
                Some(_) => "changed",
                None => one_sided_change,
            };
            changes.insert(format!("{change}: {name}"));
        }
    }
    Some(changes)
}

fn find_invocation_in_manifests(identity: Digest, store: &ResultStore) -> Result<Invocation> {
    let lists_run =
        |manifest: &Manifest| manifest.list_all_runs().any(|run| run.identity == identity);
    let mut manifest = store.list_manifests().into_iter().find(lists_run).context(
        "no suite in the results directory lists this run; run `bench` on its suite first",
    )?;
    manifest.overrides.retain(|assignment| !assignment.ends_with('…'));
    Ok(Invocation {
        working_directory: env::current_dir()?,
        suite: if manifest.file.is_empty() { manifest.suite } else { manifest.file },
        profile: manifest.profile,
        set: manifest.overrides,
    })
}

/// Returns `None` if the entry is missing or corrupt.
fn read_entry<T: DeserializeOwned>(cache: &Cache, subject: Digest) -> Option<T> {
    serde_json::from_slice(&fs::read(cache.get_provenance_path(subject)).ok()?).ok()
}

fn write_entry(cache: &Cache, subject: Digest, entry: &impl Serialize) -> Result<()> {
    let path = cache.get_provenance_path(subject);
    let json = serde_json::to_vec(entry)?;
    fs::create_dir_all(path.parent().unwrap_or(&path))
        .and_then(|()| fs::write(&path, json))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn list_contents(domain: &Domain, classes: &[String]) -> DomainContents {
    let mut contents = DomainContents::new();
    for sample in &domain.samples {
        let name = match &sample.origin {
            SampleOrigin::File(path) => {
                // The name starts at the domain's directory, and has at least three components.
                let extra_depth =
                    path.iter().rev().skip(2).position(|component| *component == *domain.name);
                format_path_suffix(path, 3 + extra_depth.unwrap_or(0))
            }
            SampleOrigin::Row(_) => format!("{}, {}", domain.name, sample.origin),
        };
        let class = sample.label.map(|label| classes[label].clone()).unwrap_or_default();
        contents.insert(name, (sample.content.to_short_hex(), class));
    }
    contents
}
