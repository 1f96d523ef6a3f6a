//! Runs and times commands in a temporary working directory.
use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::cargo::get_release_directory;

/// The directories of one benchmark.
pub struct Harness {
    pub working_directory: PathBuf,
    pub baselines_directory: Option<PathBuf>,
}

/// The duration, memory and output of a command.
pub struct Measurement {
    pub seconds: f64,
    /// The peak anonymous memory of the first process.
    pub peak_mebibytes: f64,
    pub output: String,
}

impl Harness {
    /// Runs `shiftbench` with a cache inside the working directory.
    pub fn run_isolated(&self, arguments: &str) -> Result<Measurement> {
        self.run_with_user_cache(&format!("{arguments} --cache-dir cache"))
    }

    pub fn run_with_user_cache(&self, arguments: &str) -> Result<Measurement> {
        self.time_command(
            Command::new(get_release_directory()?.join("shiftbench"))
                .args(arguments.split_whitespace()),
        )
    }

    pub fn time_command(&self, command: &mut Command) -> Result<Measurement> {
        let log = self.working_directory.join("output");
        let start = Instant::now();
        let mut peak_mebibytes = 0.0f64;
        let file = File::create(&log)?;
        let mut child = command
            .current_dir(&self.working_directory)
            .stdout(file.try_clone()?)
            .stderr(file)
            .spawn()?;
        while child.try_wait()?.is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            peak_mebibytes =
                peak_mebibytes.max(parse_number_after(&status, "RssAnon:").unwrap_or(0.0) / 1024.0);
            thread::sleep(start.elapsed().div_f64(100.0).min(Duration::from_millis(50)));
        }
        let seconds = start.elapsed().as_secs_f64();
        let output = fs::read_to_string(log)?;
        ensure!(child.wait()?.success(), "{command:?} failed:\n{output}");
        Ok(Measurement { seconds, peak_mebibytes, output })
    }

    /// Runs a suite without stored results, and returns its records as JSON. It has one seed per
    /// core, so that all runs are concurrent.
    pub fn run_suite(
        &self,
        text: &str,
        run: impl Fn(&Self, &str) -> Result<Measurement>,
    ) -> Result<(Measurement, Vec<String>)> {
        let seeds = Vec::from_iter(0..thread::available_parallelism()?.get());
        fs::write(
            self.working_directory.join("suite.toml"),
            format!("name = 'speed'\nseeds = {seeds:?}\n{text}"),
        )?;
        self.delete_results()?;
        let measurement = run(self, "bench suite.toml")?;
        let records = fs::read_dir(self.working_directory.join("results/runs"))?
            .map(|file| fs::read_to_string(file?.path()));
        Ok((measurement, records.collect::<Result<_, _>>()?))
    }

    pub fn delete_results(&self) -> Result<()> {
        let results = self.working_directory.join("results");
        if results.exists() {
            fs::remove_dir_all(results)?;
        }
        Ok(())
    }
}

pub fn parse_number_after(text: &str, key: &str) -> Result<f64> {
    let rest =
        text.rsplit_once(key).with_context(|| format!("`{key}` is not in: {text}"))?.1.trim_start();
    Ok(rest.split([',', ' ', '\n', '}']).next().unwrap_or_default().parse()?)
}

/// Returns the sum of a numeric field over `records`.
pub fn sum_record_field(records: &[String], field: &str) -> Result<f64> {
    records.iter().map(|record| parse_number_after(record, &format!("\"{field}\":"))).sum()
}

/// Returns the total samples per second of concurrent runs.
pub fn sum_throughput(records: &[String]) -> Result<f64> {
    sum_record_field(records, "train_images_per_second")
}

pub fn print_header(columns: &[&str]) {
    println!("| {} |\n|---{}|", columns.join(" | "), "|--:".repeat(columns.len() - 1));
}
