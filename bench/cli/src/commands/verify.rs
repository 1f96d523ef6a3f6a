//! `verify RUN` and `verify SUITE`.

use std::{collections::HashMap, path::Path, process::ExitCode};

use anyhow::{Result, ensure};
use shiftbench_analysis::check_reproduction;
use shiftbench_engine::{
    DirectoryOptions, Engine, Experiment, Plan, PreparedRuns, RUN_NOT_PLANNED_MESSAGE,
    SuiteOptions, create_manifest, deduplicate_runs, load_results, restore_invocation,
};
use tracing::warn;

use crate::output::{print_text, to_exit_code};

pub(crate) fn run_verify(
    options: &SuiteOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    // `restore_invocation` changes the working directory.
    let directories = &directories.to_absolute()?;
    let is_single_run = is_run_id_prefix(&options.suite) && !Path::new(&options.suite).exists();
    let mut options = options.clone();
    let mut records = HashMap::new();
    if is_single_run {
        let record = directories.open_store().find_record(&options.suite)?;
        let restored = restore_invocation(&record, directories, &options.compute, &options.set)?;
        options = SuiteOptions { only: options.only, ..restored };
        records.insert(record.key.identity, record);
    }
    let experiment = Experiment::open_uncached(&options, directories, engine)?;
    let plan = Plan::new(&experiment)?;
    let runs = plan.list_runs()?;
    if !is_single_run {
        let results = load_results(create_manifest(&plan, &runs, &options), directories)?;
        for message in &results.read_errors {
            warn!("{message}");
        }
        let stored_runs = results.runs.into_iter().chain(results.validation_runs);
        records.extend(stored_runs.map(|run| (run.planned.identity, run.record)));
    }

    let selected = deduplicate_runs(plan.select_runs(&runs)?);
    let (recorded, unrecorded): (Vec<_>, Vec<_>) =
        selected.into_iter().partition(|run| records.contains_key(&run.key.identity));
    ensure!(
        !recorded.is_empty(),
        if is_single_run {
            RUN_NOT_PLANNED_MESSAGE
        } else {
            "none of these runs has a record; run `bench` first"
        }
    );
    let recomputed = PreparedRuns::new(&plan, &recorded)?.compute_records()?;
    let mut verified_count = 0;
    for run in &recorded {
        let check = check_reproduction(&records[&run.key.identity], &recomputed[&run.id]);
        verified_count += usize::from(check.is_reproduced);
        print_text(format_args!("{}: {}\n", run.format_title(), check.explanation))?;
    }
    print_text(format_args!("{verified_count} of {} runs verified", recorded.len()))?;
    if !is_single_run && !unrecorded.is_empty() {
        print_text(format_args!("; {} have no record to verify", unrecorded.len()))?;
    }
    print_text("\n")?;
    Ok(to_exit_code(verified_count == recorded.len()))
}

fn is_run_id_prefix(text: &str) -> bool {
    text.len() >= 6 && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}
