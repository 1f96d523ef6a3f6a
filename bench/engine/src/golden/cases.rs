//! Executes the golden runs: a few steps on generated data, from files to a record.

use std::{collections::BTreeSet, fs, path::Path};

use anyhow::{Context, Result, bail};
use shiftbench_config::{
    DatasetConfig, DatasetLocation, MethodFamily, RunFilter, SuiteConfig, SuiteFile,
};
use shiftbench_core::{Digest, SilentProgress};
use shiftbench_data::{DataStorage, write_golden_images, write_golden_table};
use shiftbench_store::{RunOutcome, Timings};

use crate::{
    experiment::Experiment,
    golden::digests::{GoldenDigests, GoldenResult, get_covered_component},
    plan::Plan,
    planned_run::PlannedRun,
    prepared_runs::{PreparedRuns, RunEvent},
    run_context::RunContext,
};

const GOLDEN_SUITES: [&str; 6] = [
    include_str!("../../../../golden/small-tables.toml"),
    include_str!("../../../../golden/wide-tables.toml"),
    include_str!("../../../../golden/long-tables.toml"),
    include_str!("../../../../golden/images-adaptation.toml"),
    include_str!("../../../../golden/images-generalization.toml"),
    include_str!("../../../../golden/shapes.toml"),
];
const EXTERNAL_PROGRAM: &str = include_str!("../../../../golden/program.sh");

/// Executes the cases that cover one of `components`, on the devices of `parent`.
pub fn execute_golden_cases(
    parent: &Experiment,
    components: &BTreeSet<String>,
) -> Result<GoldenDigests> {
    let directory = parent.context.cache.create_temporary_directory()?;
    fs::write(directory.path().join("program.sh"), EXTERNAL_PROGRAM)?;

    let mut results = GoldenDigests::default();
    for text in GOLDEN_SUITES {
        let kernels = format!("\"{}:", parent.context.resources.get_kernels_component());
        let text = text.replace("\"kernels:", &kernels);
        let file = SuiteFile::parse(&directory.path().join("golden.toml"), &text, &[])?;
        let mut suite = file.resolve_profile("default", &parent.engine.method_schemas)?;
        if parent.context.backend.is_none() {
            // These cases are checked by the first command that has a network backend.
            let is_images = suite.dataset.is_images();
            suite.rows.retain(|row| {
                !is_images && row.list_configs().all(|config| config.family != MethodFamily::Deep)
            });
        }
        suite.rows.retain(|row| components.contains(get_covered_component(&row.label)));
        if suite.rows.is_empty() {
            continue;
        }
        write_inputs(&suite, directory.path())?;
        let experiment = create_golden_experiment(parent, suite, directory.path())?;
        execute_suite(&experiment, &mut results).context("a golden run failed")?;
    }
    Ok(results)
}

fn write_inputs(suite: &SuiteConfig, directory: &Path) -> Result<()> {
    match &suite.dataset {
        DatasetConfig::Images { location: DatasetLocation::Directory(root), .. } => {
            write_golden_images(root)
        }
        DatasetConfig::Images { .. } => Ok(()),
        DatasetConfig::Tables(domains) => {
            for domain in domains {
                write_golden_table(&directory.join(&domain.file))?;
            }
            Ok(())
        }
    }
}

/// Creates a silent, single-threaded experiment on the devices of `parent`, cached in `directory`.
fn create_golden_experiment<'a>(
    parent: &Experiment<'a>,
    suite: SuiteConfig,
    directory: &Path,
) -> Result<Experiment<'a>> {
    let mut context = RunContext::new(
        &suite,
        parent.context.backend,
        parent.context.resources.with_one_thread(),
        parent.context.cpu_resources.with_one_thread(),
        DataStorage::new(None, Some(directory.into()), &SilentProgress)?,
    );
    context.use_temporary_cache(tempfile::tempdir_in(directory)?);
    Ok(Experiment { engine: parent.engine, filter: RunFilter::parse(&[], &suite)?, suite, context })
}

fn execute_suite(experiment: &Experiment, results: &mut GoldenDigests) -> Result<()> {
    let plan = Plan::new(experiment)?;
    let runs = plan.list_runs()?;
    let runs: Vec<&PlannedRun> = runs.iter().collect();
    PreparedRuns::new(&plan, &runs)?.execute_runs(&|_| Ok(true), &mut |run_index, event| {
        let RunEvent::Finished(outcome) = event else { return Ok(()) };
        let run = runs[run_index];
        let label = &run.cell.variant.label;
        let mut output = match *outcome {
            RunOutcome::Ok(output) => output,
            RunOutcome::Failed(failure) => bail!("{label}: {}", failure.cause),
        };
        output.timings = Timings::default();
        let mut config = run.serialize_identity();
        // The data digests are outputs of the readers, so a change in them must be detected.
        let data = config["data"].take();
        let result = GoldenResult {
            inputs: Digest::hash_json(&(config, &run.revisions)).to_short_hex(),
            outputs: Digest::hash_json(&(data, output)).to_short_hex(),
        };
        results.insert(&run.key.platform.to_string(), label, result);
        Ok(())
    })
}
