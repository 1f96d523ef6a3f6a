//! `winners SUITE`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use shiftbench_analysis::{RecordedRun, RowKind, build_result_rows};
use shiftbench_config::{SelectedVariant, SuiteFile};
use shiftbench_core::SelectionCriterion;
use shiftbench_engine::{
    DirectoryOptions, Engine, Experiment, Plan, SuiteOptions, create_manifest, load_results,
};

use crate::output::print_result;

pub(crate) fn run_winners(
    options: &SuiteOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let experiment = Experiment::open(options, directories, engine)?;
    let suite = &experiment.suite;
    let plan = Plan::new(&experiment)?;
    let criterion = match suite.pick {
        Some(criterion) => criterion,
        None if suite.selection == SelectionCriterion::SourceValidation => suite.selection,
        None => bail!("the suite has no criterion to select hyperparameters by; give it `pick`"),
    };
    let results = load_results(create_manifest(&plan, &plan.list_runs()?, options), directories)?;
    let task_names = &results.manifest.tasks;

    let mut winners = Vec::new();
    for row in build_result_rows(&results, suite.selection) {
        if row.kind != RowKind::Selected(criterion) {
            continue;
        }
        for planned in &row.planned {
            let has_winner = row.runs.iter().any(|run| {
                run.planned.task == planned.task
                    && run.planned.seed == planned.seed
                    && !run.has_failed()
            });
            ensure!(
                has_winner,
                "{} has no winner for {}, seed {}; finish its runs with `bench`",
                row.variant.label,
                task_names[planned.task],
                planned.seed
            );
        }
        for RecordedRun { planned, .. } in row.runs {
            winners.push(SelectedVariant {
                row: &suite.rows[planned.row],
                task: &task_names[planned.task],
                seed: planned.seed,
            });
        }
    }
    ensure!(!winners.is_empty(), "the suite has no sweep or search");
    print_result(
        SuiteFile::open(&options.suite, &options.set)?
            .format_with_winners(&suite.profile, &winners)?,
    )
}
