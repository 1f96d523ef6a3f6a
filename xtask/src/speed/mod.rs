//! `cargo xtask speed`: times every interface on small and large inputs, and beside other programs.

mod harness;
mod inputs;
mod peers;
mod standalone;

use std::{
    ffi::OsString,
    fs,
    path::{self, Path},
};

use anyhow::{Result, bail};

use crate::{
    cargo::{build_executables, get_release_directory},
    speed::harness::Harness,
};

type BenchmarkFn = fn(&Harness) -> Result<()>;

/// The benchmarks that run other programs come last.
const BENCHMARKS: [(&str, BenchmarkFn); 9] = [
    ("verbs", standalone::time_commands),
    ("training", standalone::time_training),
    ("methods", standalone::time_deep_methods),
    ("subspace", standalone::time_shallow_methods),
    ("scaling", standalone::time_scaling),
    ("peer-head", peers::compare_head_training),
    ("peer-tuned", peers::compare_with_tuned_pytorch),
    ("peer-plain", peers::compare_with_plain_pytorch),
    ("peer-subspace", peers::compare_shallow_methods),
];

pub fn run_benchmarks(arguments: &[OsString]) -> Result<()> {
    let mut baselines_directory = None;
    let mut selected = Vec::new();
    for argument in arguments {
        match BENCHMARKS.iter().find(|(name, _)| argument == name) {
            Some(benchmark) => selected.push(*benchmark),
            None if Path::new(argument).is_dir() => {
                baselines_directory = Some(path::absolute(argument)?)
            }
            None => bail!(
                "expected a directory of baselines, or some of: {}",
                BENCHMARKS.map(|(name, _)| name).join(", ")
            ),
        }
    }
    if selected.is_empty() {
        selected.extend(
            BENCHMARKS
                .iter()
                .filter(|(name, _)| baselines_directory.is_some() || !name.starts_with("peer")),
        );
    }
    build_executables()?;
    let harness = Harness {
        working_directory: get_release_directory()?.with_file_name("speed"),
        baselines_directory,
    };
    for (name, benchmark) in selected {
        fs::create_dir_all(&harness.working_directory)?;
        println!("\n## {name}\n");
        let result = benchmark(&harness);
        fs::remove_dir_all(&harness.working_directory)?;
        result?;
    }
    Ok(())
}
