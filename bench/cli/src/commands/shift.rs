//! `shift SUITE`.

use std::{path::Path, process::ExitCode};

use anyhow::Result;
use shiftbench_analysis::measure_shift;
use shiftbench_config::SuiteConfig;
use shiftbench_core::ProgressReporter;
use shiftbench_engine::{
    DirectoryOptions, Engine, Experiment, MAX_SHIFT_SAMPLE_COUNT, STAGE_PROGRESS, SuiteOptions,
    collect_trained_features, collect_untrained_features,
};
use shiftbench_report::ShiftReport;
use tracing::info;

use crate::output::print_text;

#[derive(clap::Args)]
pub(crate) struct ShiftOptions {
    #[command(flatten)]
    suite: SuiteOptions,
    /// Use the trained features of this run of the suite
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

pub(crate) fn run_shift(
    options: &ShiftOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let experiment = Experiment::open(&options.suite, directories, engine)?;
    let SuiteConfig { name, profile, .. } = &experiment.suite;
    let features = match &options.run {
        Some(id_prefix) => collect_trained_features(&experiment, id_prefix)?,
        None => collect_untrained_features(&experiment)?,
    };
    STAGE_PROGRESS.finish_stage();

    let (subject, directory_name) =
        match features.run_identity.map(|identity| identity.to_short_hex()) {
            Some(id) => (format!("shift of run {id}"), format!("shift-{id}")),
            None => ("shift".into(), "shift".into()),
        };
    let report = ShiftReport {
        title: format!("{name}, profile {profile}, {subject}"),
        measurement: measure_shift(&features.domains)?,
        feature_description: features.description,
        max_samples_per_domain: MAX_SHIFT_SAMPLE_COUNT,
        classes: features.classes,
    };
    let relative_directory = Path::new(name).join(profile).join(directory_name);
    print_text(format_args!(
        "\n{}\n",
        report.write_files(&directories.reports_dir, &relative_directory)?
    ))?;
    info!(
        "report: {}",
        directories.reports_dir.join(relative_directory).join("index.html").display()
    );
    Ok(ExitCode::SUCCESS)
}
