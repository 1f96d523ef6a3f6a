//! The command line options that select a suite, its devices and its directories.

use std::{num::NonZeroUsize, path, path::PathBuf};

use anyhow::Result;
use clap::Args;
use shiftbench_core::DeviceChoice;
use shiftbench_data::DataStorage;
use shiftbench_store::ResultStore;

use crate::{cache::Cache, progress::STAGE_PROGRESS};

#[derive(Args)]
#[command(next_help_heading = "Directories")]
pub struct DirectoryOptions {
    /// Holds one directory per data set [default: data, in the cache]
    #[arg(long, global = true, env = "SHIFTBENCH_DATA", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Holds decoded images, features and weights [default: shiftbench, in the user's cache directory]
    #[arg(long, global = true, env = "SHIFTBENCH_CACHE", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Holds the run records
    #[arg(long, global = true, default_value = "results", value_name = "DIR")]
    pub results_dir: PathBuf,
    /// Holds the rendered reports
    #[arg(long, global = true, default_value = "reports", value_name = "DIR")]
    pub reports_dir: PathBuf,
}

impl DirectoryOptions {
    /// Returns the same directories as absolute paths.
    pub fn to_absolute(&self) -> Result<Self> {
        Ok(Self {
            data_dir: self.data_dir.as_ref().map(path::absolute).transpose()?,
            cache_dir: self.cache_dir.as_ref().map(path::absolute).transpose()?,
            results_dir: path::absolute(&self.results_dir)?,
            reports_dir: path::absolute(&self.reports_dir)?,
        })
    }

    pub fn open_storage(&self) -> Result<DataStorage> {
        DataStorage::new(self.data_dir.clone(), self.cache_dir.clone(), &STAGE_PROGRESS)
    }

    pub fn open_cache(&self) -> Result<Cache> {
        Ok(Cache::new(self.open_storage()?.cache_directory))
    }

    pub fn open_store(&self) -> ResultStore {
        ResultStore::new(&self.results_dir)
    }
}

#[derive(Args, Clone)]
pub struct SuiteOptions {
    /// A built-in suite's name, or the path of a TOML file
    pub suite: String,
    /// [default: paper on CUDA and cpu elsewhere, if the suite has them]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Select runs, as in method=cfl,task=sketch,seed=0; repeat it for alternatives
    #[arg(long, value_name = "CONDITIONS")]
    pub only: Vec<String>,
    /// Override a key of the suite, as in train.steps=50 or method.cfl.lambda=1
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub compute: ComputeOptions,
}

#[derive(Args, Clone)]
pub struct ComputeOptions {
    /// auto, cpu, cuda (every GPU) or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Concurrent runs [default: as many as cores and memory allow; one per GPU on CUDA]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Compute threads per run; results are bitwise identical only for equal values
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: u16,
    /// Image loader threads per run; results do not depend on it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub loader_threads: Option<u16>,
}

/// The options of `bench` that control how runs are executed.
#[derive(Args)]
pub struct ExecutionOptions {
    /// Reuse no finished run
    #[arg(long)]
    pub fresh: bool,
    /// Seconds between saves of a run's state, which bounds the work lost if it is killed
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    pub save_every: f64,
    /// An option for sbatch, as in --sbatch=--partition=gpu; repeat it for more
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub sbatch: Vec<String>,
}

fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
    seconds.ok_or("expected a number of 0 or more")
}
