//! `doctor`.

use std::process::ExitCode;

use anyhow::Result;
use shiftbench_engine::{
    ComputeOptions, DirectoryOptions, Engine, Experiment, Plan, PreparedRuns, SuiteOptions,
};
use shiftbench_store::RunOutcome;

use crate::output::{print_text, to_exit_code};

/// A few steps of a full-size network on the quickstart's images, which need no download.
const TRIAL_OVERRIDES: [&str; 7] = [
    "model.backbone=resnet18",
    "model.pretrained=false",
    "model.image_size=224",
    "model.precision=auto",
    "train.steps=6",
    "train.score_every=6",
    "train.holdout=0",
];

pub(crate) fn run_doctor(
    compute: &ComputeOptions,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let options = SuiteOptions {
        suite: "quickstart".into(),
        profile: Some("default".into()),
        only: vec!["method=cfl,task=solid,seed=0".into()],
        set: TRIAL_OVERRIDES.map(String::from).into(),
        compute: compute.clone(),
    };
    let experiment = Experiment::open_uncached(&options, directories, engine)?;
    let resources = &experiment.context.resources;
    let device = resources.get_placement(0).device;
    let platform = &resources.platform;
    print_text(format_args!(
        "shiftbench {}, {}\n{device}: {} ({}), {}\n",
        env!("CARGO_PKG_VERSION"),
        platform.library,
        platform.device,
        platform.instruction_set,
        if resources.has_bfloat16 { "with bfloat16" } else { "without bfloat16" },
    ))?;

    let mut is_healthy = true;
    let mut print_check = |has_passed: bool, description: &str| {
        is_healthy &= has_passed;
        print_text(format_args!("{:4}  {description}\n", if has_passed { "ok" } else { "FAIL" }))
    };
    for result in experiment.context.inference_host().require_backend()?.run_self_tests(device)? {
        print_check(result.has_passed, &result.description)?;
    }

    let plan = Plan::new(&experiment)?;
    let runs = plan.list_runs()?;
    let trial_runs = plan.select_runs(&runs)?;
    let mut outputs = Vec::new();
    for _ in 0..2 {
        for record in PreparedRuns::new(&plan, &trial_runs)?.compute_records()?.into_values() {
            match record.outcome {
                RunOutcome::Ok(output) => outputs.push(output),
                RunOutcome::Failed(failure) => {
                    print_check(false, &format!("a run {}", failure.cause))?
                }
            }
        }
    }
    if let [first, second] = &outputs[..] {
        print_check(
            first.digest == second.digest,
            "two equal runs, in two processes, are bitwise identical",
        )?;
        print_text(format_args!(
            "ResNet-18 at 224 px with batch statistics trains at {:.0} images/s; threads: {}\n",
            second.timings.train_images_per_second.unwrap_or(0.0),
            platform.threads
        ))?;
    }
    Ok(to_exit_code(is_healthy))
}
