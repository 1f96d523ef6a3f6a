//! `check SUITE`.

use std::{collections::HashSet, process::ExitCode};

use anyhow::{Context, Result};
use shiftbench_analysis::evaluate_gate;
use shiftbench_config::SuiteConfig;
use shiftbench_engine::{
    DirectoryOptions, Engine, Experiment, SuiteOptions, recompute_gate_runs, update_baseline,
};
use shiftbench_report::write_gate_report;
use shiftbench_store::BaselineRun;
use tracing::info;

use crate::output::{print_text, to_exit_code};

#[derive(clap::Args)]
pub(crate) struct CheckOptions {
    #[command(flatten)]
    suite: SuiteOptions,
    /// Accept the current results as the baseline, and measure their noise
    #[arg(long)]
    bless: bool,
    /// Also fail if a result is not bitwise identical to the baseline
    #[arg(long, conflicts_with = "bless")]
    exact: bool,
}

pub(crate) fn run_check(
    options: &CheckOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let experiment = Experiment::open_uncached(&options.suite, directories, engine)?;
    let SuiteConfig { name, profile, .. } = &experiment.suite;
    let store = directories.open_store();
    let baseline_path = store.baseline_path(name, profile);
    let baseline = store.read_baseline(name, profile)?;
    if options.bless {
        let mut baseline = baseline.unwrap_or_default();
        update_baseline(&mut baseline, &experiment, &options.suite, directories)?;
        store.write_baseline(name, profile, &baseline)?;
        info!("blessed {} runs: {}", baseline.runs.len(), baseline_path.display());
        return Ok(ExitCode::SUCCESS);
    }

    let baseline = baseline.with_context(|| {
        format!("there is no baseline at {}; make one with --bless", baseline_path.display())
    })?;
    let actual_results = recompute_gate_runs(&experiment)?;
    let actual_keys: HashSet<_> =
        actual_results.iter().map(|run| (&*run.method, &*run.task, run.seed)).collect();
    let is_selected =
        |run: &BaselineRun| options.suite.only.is_empty() || actual_keys.contains(&run.to_key());
    let verdict = evaluate_gate(&baseline.runs, is_selected, &actual_results, options.exact);

    let report_directory = directories.reports_dir.join(name).join(profile);
    let table =
        write_gate_report(&verdict, &format!("{name}, profile {profile}"), &report_directory)?;
    print_text(format_args!("\n{table}\n"))?;
    let status = if verdict.has_passed() { "passed" } else { "failed" };
    info!("{status}: {}, and check.xml beside it", report_directory.join("check.md").display());
    Ok(to_exit_code(verdict.has_passed()))
}
