//! `report SUITE`.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result, ensure};
use shiftbench_analysis::SuiteResults;
use shiftbench_config::SuiteFile;
use shiftbench_engine::{DirectoryOptions, load_results};
use shiftbench_report::write_report;
use shiftbench_store::Manifest;
use tracing::{info, warn};

use crate::output::{print_text, to_exit_code};

#[derive(clap::Args)]
pub(crate) struct ReportOptions {
    /// A suite's name, or the path of its TOML file
    suite: String,
    /// [default: every profile that has been run]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

pub(crate) fn run_report(
    options: &ReportOptions,
    directories: &DirectoryOptions,
) -> Result<ExitCode> {
    let store = directories.open_store();
    let suite_name = if Path::new(&options.suite).is_file() {
        SuiteFile::open(&options.suite, &[])?.read_name()?
    } else {
        options.suite.clone()
    };
    let format_missing_error = |subject: &str| {
        format!(
            "{} has no results of {subject}; run `bench` first",
            directories.results_dir.display()
        )
    };
    let profiles = match &options.profile {
        Some(profile) => vec![profile.clone()],
        None => store.list_profiles(&suite_name)?,
    };
    ensure!(!profiles.is_empty(), format_missing_error(&suite_name));

    let mut has_passed = true;
    for profile in profiles {
        let manifest = store
            .read_manifest(&suite_name, &profile)?
            .with_context(|| format_missing_error(&format!("{suite_name}, profile {profile}")))?;
        has_passed &= show_report(manifest, directories)?.list_failures().is_empty();
    }
    Ok(to_exit_code(has_passed))
}

/// Renders the report of `manifest`, and prints its headline tables.
pub(crate) fn show_report(
    manifest: Manifest,
    directories: &DirectoryOptions,
) -> Result<SuiteResults> {
    let results = load_results(manifest, directories)?;
    let report = write_report(&results, &directories.reports_dir)?;
    for message in &results.read_errors {
        warn!("{message}");
    }
    for table in &report.headline_tables {
        print_text(format_args!("\n{table}"))?;
    }
    for title in results.list_collapsed_runs() {
        warn!("collapsed to one class: {title}");
    }
    for failure in results.list_failures() {
        warn!("failed: {failure}");
    }
    info!("\nreport: {}", report.directory.join("index.html").display());
    Ok(results)
}
