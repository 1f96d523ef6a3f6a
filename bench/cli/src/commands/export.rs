//! `export RUN`.

use std::{env, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use shiftbench_analysis::select_checkpoint;
use shiftbench_core::SelectionCriterion;
use shiftbench_engine::{
    ComputeOptions, DirectoryOptions, Engine, Experiment, Plan, RUN_NOT_PLANNED_MESSAGE,
    export_model, list_verified_runs, restore_invocation,
};
use shiftbench_store::RunOutcome;
use tracing::info;

use crate::{keyword_parser::parse_keyword, output::print_result};

#[derive(clap::Args)]
pub(crate) struct ExportOptions {
    /// A run's id, or a prefix of it; a report's runs.csv lists them
    run: String,
    /// [default: SUITE-RUN-STEP.safetensors]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The criterion that selects the checkpoint [default: the suite's]
    #[arg(long, value_name = "CRITERION", value_parser = parse_keyword::<SelectionCriterion>)]
    selection: Option<SelectionCriterion>,
    /// Override a key of the suite, such as the new path of its data
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub(crate) fn run_export(
    options: &ExportOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    // `restore_invocation` changes the working directory.
    let directories = &directories.to_absolute()?;
    let working_directory = env::current_dir()?;
    let record = directories.open_store().find_record(&options.run)?;
    let checkpoints = match &record.outcome {
        RunOutcome::Ok(output) => &output.checkpoints,
        RunOutcome::Failed(failure) => bail!("the run failed, and has no model: {}", failure.cause),
    };
    let suite_options = restore_invocation(&record, directories, &options.compute, &options.set)?;
    let mut experiment = Experiment::open(&suite_options, directories, engine)?;

    let requested = options.selection.unwrap_or(experiment.suite.selection);
    let (criterion, step) = match select_checkpoint(requested, checkpoints) {
        Some(checkpoint) => (requested, checkpoint.step),
        None if options.selection.is_none() => {
            (SelectionCriterion::Last, checkpoints[checkpoints.len() - 1].step)
        }
        None => bail!("the run has no scores for the criterion `{requested}`"),
    };
    experiment.context.exported_step = Some(step);
    // `precision = "auto"` must resolve as it did where the run was trained.
    experiment.context.resources.has_bfloat16 = record.config["model"]["precision"] == "bfloat16";

    let plan = Plan::new(&experiment)?;
    let runs = list_verified_runs(&plan)?;
    let run = runs
        .iter()
        .find(|run| run.key.identity == record.key.identity)
        .context(RUN_NOT_PLANNED_MESSAGE)?;
    let model = export_model(&plan, run, &record, step)?;
    let default_name =
        format!("{}-{}-{step}.safetensors", experiment.suite.name, record.key.run_id());
    let output_path = options.output.clone().unwrap_or(default_name.into());
    model.write(&working_directory.join(&output_path))?;
    info!("{}, at step {step} ({criterion})", run.format_title());
    print_result(format_args!("{}\n", output_path.display()))
}
