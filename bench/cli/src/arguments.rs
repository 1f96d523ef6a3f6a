//! The commands. The options of each are defined in its file under `commands`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use shiftbench_engine::{ComputeOptions, DirectoryOptions, SuiteOptions};

use crate::commands::{
    bench::BenchOptions, check::CheckOptions, clean::CleanOptions, export::ExportOptions,
    golden::GoldenOptions, init::InitOptions, predict::PredictOptions, report::ReportOptions,
    shift::ShiftOptions,
};

/// Reproducible benchmarks for learning under distribution shift.
#[derive(Parser)]
#[command(name = "shiftbench", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub directories: DirectoryOptions,
    #[command(flatten)]
    pub verbosity: VerbosityOptions,
    #[command(subcommand)]
    pub command: CliCommand,
}

#[derive(Args)]
#[command(next_help_heading = "Diagnostics")]
pub(crate) struct VerbosityOptions {
    /// Also print debug messages on standard error
    #[arg(long, short, global = true, conflicts_with = "quiet")]
    verbose: bool,
    /// Print only warnings and errors on standard error
    #[arg(long, short, global = true)]
    quiet: bool,
}

impl VerbosityOptions {
    pub fn to_level(&self) -> tracing::Level {
        match (self.verbose, self.quiet) {
            (true, _) => tracing::Level::DEBUG,
            (_, true) => tracing::Level::WARN,
            _ => tracing::Level::INFO,
        }
    }
}

const EXAMPLES: &str = "\
Examples:
  shiftbench bench quickstart
  shiftbench init photos > my-suite.toml
  shiftbench bench my-suite.toml
  shiftbench export RUN --output model.safetensors
  shiftbench predict model.safetensors new-photos";

/// Formats the examples of a command, each of which omits the program's name.
macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  shiftbench ", $line),+) };
}

#[derive(Subcommand)]
pub(crate) enum CliCommand {
    /// Inspect a directory of images, lists or tables, and print a suite that runs on it
    #[command(after_help = examples!("init photos > my-suite.toml", "init splits --images photos > my-suite.toml"))]
    Init(InitOptions),
    /// Fetch missing data, execute the unfinished runs, print the table and render the report
    #[command(after_help = examples!(
        "bench pacs --only seed=0 --dry-run",
        "bench my-suite.toml --only method=cfl --set method.cfl.lambda=1",
        "bench pacs --shard 1/3",
        "bench pacs --device cuda --executor slurm --sbatch=--gres=gpu:1 --sbatch=--time=2:00:00"
    ))]
    Bench(BenchOptions),
    /// Render a suite's report from stored records only
    #[command(after_help = examples!("report pacs --profile cpu"))]
    Report(ReportOptions),
    /// Write a run's selected model as safetensors
    #[command(after_help = examples!("export 208ca6b1 --output model.safetensors"))]
    Export(ExportOptions),
    /// Give new samples a label, a confidence and a shift score, as CSV
    #[command(after_help = examples!("predict model.safetensors photos/new", "predict model.safetensors field.csv --ignore id"))]
    Predict(PredictOptions),
    /// Convert another tool's results to records and a report
    #[command(subcommand, after_help = examples!("import domainbed sweep_output"))]
    Import(ImportCommand),
    /// Recompute a suite and compare it with its baseline: an accuracy gate for CI
    #[command(after_help = examples!("check my-suite.toml --bless", "check my-suite.toml"))]
    Check(CheckOptions),
    /// Repeat a recorded run, or a suite's runs, and compare the digests; SUITE may be a run's id
    #[command(after_help = examples!("verify 208ca6b1", "verify digits"))]
    Verify(SuiteOptions),
    /// List the differences between two recorded runs
    #[command(after_help = examples!("diff 208ca6b1 9a1727d0"))]
    Diff {
        /// A run's id, or a prefix of it
        first: String,
        second: String,
    },
    /// Print a suite with its sweeps and searches replaced by the selected hyperparameters
    #[command(after_help = examples!("winners my-suite.toml > winners.toml"))]
    Winners(SuiteOptions),
    /// Measure and plot the shift between a suite's domains
    #[command(after_help = examples!("shift pacs"))]
    Shift(ShiftOptions),
    /// Show the cache's size, and delete the files that are quick to recompute
    #[command(after_help = examples!("clean --dry-run", "clean models"))]
    Clean(CleanOptions),
    /// Test the device: versions, kernels, bitwise reproducibility and speed
    Doctor(ComputeOptions),
    /// Work with data sets
    #[command(subcommand, after_help = examples!("data fetch pacs", "data audit photos"))]
    Data(DataCommand),
    /// Show the built-in suites, data sets, and methods with their hyperparameters
    List,
    /// Print the JSON Schema of suite files, for editors
    #[command(after_help = examples!("schema > suite.schema.json"))]
    Schema,
    /// Print a shell's completions
    #[command(after_help = examples!("completions bash > ~/.local/share/bash-completion/completions/shiftbench"))]
    Completions { shell: clap_complete::Shell },
    /// Execute the golden runs and compare them with the stored digests
    #[command(hide = true)]
    Golden(GoldenOptions),
    /// Print the catalog of the deep methods
    #[command(hide = true)]
    Catalog,
}

#[derive(Subcommand)]
pub(crate) enum DataCommand {
    /// Download a data set if it is missing, and verify its content
    Fetch { name: String },
    /// List unreadable files, duplicates and missing classes, and show the class balance
    Audit {
        /// A public data set, a directory of images, or a suite
        name: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum ImportCommand {
    /// A sweep's output directory; it becomes the suite `domainbed`, with one profile per data set
    Domainbed {
        #[arg(value_name = "DIR")]
        sweep_directory: PathBuf,
    },
}
