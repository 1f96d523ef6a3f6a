//! `golden`: executes every golden run and compares the results with the stored digests.

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use anyhow::Result;
use shiftbench_core::list_component_revisions;
use shiftbench_engine::{
    ComputeOptions, DirectoryOptions, Engine, Experiment, GoldenDigests, SuiteOptions,
    execute_golden_cases, get_covered_component,
};

use crate::output::print_text;

/// The exit status if nothing differs but some cases have no stored digest for this platform.
const MISSING_DIGESTS_STATUS: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct GoldenOptions {
    /// The file of stored digests
    #[arg(long, value_name = "FILE", default_value = "golden/digests.json")]
    digests: PathBuf,
    /// Store the digests of new cases, revisions and platforms; a changed digest still fails
    #[arg(long)]
    bless: bool,
    #[command(flatten)]
    compute: ComputeOptions,
}

pub(crate) fn run_golden(
    options: &GoldenOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let suite_options = SuiteOptions {
        suite: "quickstart".into(),
        profile: Some("default".into()),
        only: Vec::new(),
        set: Vec::new(),
        compute: options.compute.clone(),
    };
    let experiment = Experiment::open(&suite_options, directories, engine)?;
    let mut expected = GoldenDigests::read(&options.digests)?;
    let actual =
        execute_golden_cases(&experiment, &list_component_revisions().keys().cloned().collect())?;

    let mut changed_components = BTreeSet::new();
    let mut missing_count = 0;
    for (platform, label, result) in actual.iter() {
        match expected.check_result(platform, label, result) {
            Some(true) => {}
            Some(false) => {
                print_text(format_args!("changed  {label}\n"))?;
                changed_components.insert(get_covered_component(label));
            }
            None => {
                print_text(format_args!("missing  {label}\n"))?;
                missing_count += 1;
            }
        }
    }

    if !changed_components.is_empty() {
        let names = Vec::from_iter(changed_components).join(", ");
        print_text(format_args!(
            "The results changed without a new revision: {names}\nUndo the change, or raise the \
             edited component's revision in revisions.toml and run `cargo xtask golden --bless`.\n"
        ))?;
        return Ok(ExitCode::FAILURE);
    }
    let case_count = actual.iter().count();
    let matching_count = case_count - missing_count;
    print_text(format_args!(
        "{matching_count} of {case_count} golden runs match a stored digest\n"
    ))?;
    if options.bless {
        expected.replace_platforms(actual);
        expected.write(&options.digests)?;
    } else if missing_count > 0 {
        return Ok(ExitCode::from(MISSING_DIGESTS_STATUS));
    }
    Ok(ExitCode::SUCCESS)
}
