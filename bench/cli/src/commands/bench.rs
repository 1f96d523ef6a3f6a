//! `bench SUITE`.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Result, ensure};
use shiftbench_config::SuiteFile;
use shiftbench_core::{DeviceChoice, Digest};
use shiftbench_data::DatasetCatalogEntry;
use shiftbench_engine::{
    DirectoryOptions, Engine, ExecutionOptions, Experiment, INTERRUPTED_STATUS, Plan, PlannedRun,
    PreparedRuns, RunCoordinator, Shard, SlurmExecutor, SuiteOptions, create_manifest,
    deduplicate_runs, execute_array_task, is_shutdown_requested, list_verified_runs, load_results,
    write_provenance,
};
use shiftbench_report::write_report;
use shiftbench_store::{Manifest, NewerFormatError, ResultStore};
use tracing::{info, warn};

use crate::{
    commands::{
        dry_run::{print_catalog_preview, print_dry_run},
        report::show_report,
    },
    output::to_exit_code,
};

#[derive(clap::Args)]
pub(crate) struct BenchOptions {
    #[command(flatten)]
    suite: SuiteOptions,
    /// List the runs, show which are finished and estimate the time; train nothing
    #[arg(long)]
    dry_run: bool,
    /// Execute only the I-th of N subsets of the runs, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where the runs are executed
    #[arg(long, default_value = "local")]
    executor: Executor,
    #[command(flatten)]
    execution: ExecutionOptions,
    /// The portable id of the one run of a job array's task
    #[arg(long, hide = true, requires = "status_dir")]
    array_task: Option<String>,
    #[arg(long, hide = true)]
    status_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Executor {
    /// On this machine
    Local,
    /// As a job array, with one task per missing run
    Slurm,
}

pub(crate) fn run_bench(
    options: &BenchOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let uses_slurm = options.executor == Executor::Slurm;
    ensure!(uses_slurm || options.execution.sbatch.is_empty(), "--sbatch is for --executor slurm");
    let requires_remote_gpu = uses_slurm && options.suite.compute.device.requires_gpu();
    let local_options = if requires_remote_gpu {
        create_submission_options(&options.suite)?
    } else {
        options.suite.clone()
    };
    let mut experiment = Experiment::open(&local_options, directories, engine)?;
    experiment.context.save_interval_seconds = Some(options.execution.save_every);
    if options.dry_run
        && let Some(entry) = find_missing_dataset(&experiment)
    {
        return print_catalog_preview(&experiment, &entry);
    }

    let plan = Plan::new(&experiment)?;
    let runs = list_verified_runs(&plan)?;
    let coordinator =
        RunCoordinator { store: directories.open_store(), is_fresh: options.execution.fresh };
    if let (Some(portable_id), Some(status_directory)) = (&options.array_task, &options.status_dir)
    {
        let has_ended =
            execute_array_task(&plan, &runs, portable_id, &coordinator, status_directory)?;
        return Ok(if has_ended { ExitCode::SUCCESS } else { INTERRUPTED_STATUS.into() });
    }

    let mut selected = plan.select_runs(&runs)?;
    if let Some(shard) = options.shard {
        shard.retain_runs(&mut selected);
    }
    let slurm = uses_slurm
        .then(|| SlurmExecutor::new(&plan, &options.suite, &options.execution, directories))
        .transpose()?;
    let distinct_runs = deduplicate_runs(selected.iter().copied());
    let mut pending = distinct_runs.clone();
    pending.retain(|run| {
        let is_finished_on_node = slurm.as_ref().is_some_and(|slurm| slurm.is_reusable(run));
        // A run on this machine's CPU does not replace one on a node's GPU.
        !is_finished_on_node && (requires_remote_gpu || !coordinator.is_reusable(run))
    });
    info!(
        "{} runs: {} reused, {} to run",
        distinct_runs.len(),
        distinct_runs.len() - pending.len(),
        pending.len()
    );
    if options.dry_run {
        return print_dry_run(&plan, &selected, &pending);
    }

    // Local inputs are prepared first, so that bad input leaves the stored manifest unchanged.
    let prepared = slurm.is_none().then(|| PreparedRuns::new(&plan, &pending)).transpose()?;
    let mut manifest = create_manifest(&plan, &runs, &options.suite);
    replace_manifest(&coordinator.store, &manifest)?;
    if let Err(error) = write_provenance(&plan, &options.suite, &pending) {
        warn!("{error:#}");
    }
    let mut has_failed = false;
    if let Some(prepared) = prepared {
        has_failed = execute_local_runs(&plan, prepared, &coordinator, &manifest, directories)?;
    }
    let mut expected_ids: HashSet<String> =
        distinct_runs.iter().map(|run| run.id.clone()).collect();
    if let Some(slurm) = &slurm {
        slurm.complete_runs(&pending)?;
        substitute_node_keys(slurm, &runs, &mut manifest, &mut expected_ids);
        coordinator.store.write_manifest(&manifest)?;
    }
    if is_shutdown_requested() {
        info!(
            "stopped. Finished runs are recorded and the others saved; run the same command to resume"
        );
        return Ok(INTERRUPTED_STATUS.into());
    }

    let results = show_report(manifest, directories)?;
    for run in results.list_all_runs().filter(|run| !run.has_failed()) {
        expected_ids.remove(&run.planned.run_id);
    }
    Ok(to_exit_code(!has_failed && expected_ids.is_empty()))
}

/// With Slurm, `--device cuda` applies to the nodes, and this machine may have no GPU.
fn create_submission_options(options: &SuiteOptions) -> Result<SuiteOptions> {
    let mut local_options = options.clone();
    local_options.compute.device = DeviceChoice::Cpu;
    if options.profile.is_none() {
        let file = SuiteFile::open(&options.suite, &options.set)?;
        local_options.profile = Some(file.select_default_profile(|| Ok(true))?);
    }
    Ok(local_options)
}

fn find_missing_dataset(experiment: &Experiment) -> Option<DatasetCatalogEntry> {
    let locations = experiment.suite.dataset.list_locations();
    locations
        .into_iter()
        .find_map(|location| experiment.context.storage.find_missing_dataset(location))
}

/// Overwrites the stored manifest, unless a newer shiftbench wrote it.
fn replace_manifest(store: &ResultStore, manifest: &Manifest) -> Result<()> {
    match store.read_manifest(&manifest.suite, &manifest.profile) {
        Err(error) if error.is::<NewerFormatError>() => Err(error),
        _ => store.write_manifest(manifest),
    }
}

/// Renders the report after each seed, and returns whether a run failed.
fn execute_local_runs(
    plan: &Plan,
    prepared: PreparedRuns,
    coordinator: &RunCoordinator,
    manifest: &Manifest,
    directories: &DirectoryOptions,
) -> Result<bool> {
    let mut remaining_by_seed = HashMap::<u64, usize>::new();
    for run in &prepared.runs {
        *remaining_by_seed.entry(run.cell.seed).or_default() += 1;
    }
    let mut has_failed = false;
    coordinator.complete_runs(plan, prepared, |run, record| {
        has_failed |= record.failure().is_some();
        remaining_by_seed.entry(run.cell.seed).and_modify(|count| *count -= 1);
        if remaining_by_seed[&run.cell.seed] == 0
            && remaining_by_seed.values().any(|&count| count > 0)
        {
            write_report(&load_results(manifest.clone(), directories)?, &directories.reports_dir)?;
        }
        Ok(())
    })?;
    Ok(has_failed)
}

/// Replaces this machine's run ids with those of the nodes that finished the runs.
fn substitute_node_keys(
    slurm: &SlurmExecutor,
    runs: &[PlannedRun],
    manifest: &mut Manifest,
    expected_ids: &mut HashSet<String>,
) {
    let node_keys: HashMap<&String, (Digest, String)> =
        runs.iter().filter_map(|run| Some((&run.id, slurm.find_node_key(run)?))).collect();
    *expected_ids = expected_ids
        .iter()
        .map(|id| node_keys.get(id).map_or(id, |(_, node_id)| node_id).clone())
        .collect();
    for run in manifest.runs.iter_mut().chain(&mut manifest.validation_runs) {
        if let Some((identity, run_id)) = node_keys.get(&run.run_id) {
            run.identity = *identity;
            run.run_id.clone_from(run_id);
        }
    }
}
