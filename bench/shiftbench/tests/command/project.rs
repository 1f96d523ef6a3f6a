//! A temporary directory with a small data set and a suite, in which the executable runs.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use anyhow::Result;
use image::{Rgb, RgbImage};
use serde_json::Value;
use tempfile::TempDir;

/// One task on the images of [`TestProject::new`]; tests add their methods.
pub const SUITE: &str = r#"
name = "mine"
protocol = "generalization"
tasks = [{ sources = ["a", "b"], target = "c" }]
seeds = [0]
dataset.root = "photos"
model = { backbone = "tiny", image_size = 32, precision = "float32" }
train = { steps = 4, batch_size = 4, learning_rate = 1e-3, score_every = 2, holdout = 0.2 }
"#;

pub type CsvRow = BTreeMap<String, String>;

pub struct TestProject(TempDir);

/// What a command printed.
pub struct CommandOutput {
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_exit_code(status: i32, output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{stdout}\n{stderr}");
        Self { stdout, stderr }
    }
}

impl TestProject {
    /// Links the cache's golden results to a directory of the whole test run, so that each
    /// component is verified once instead of once per test.
    pub fn reuse_golden_results(&self) {
        let common_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("golden");
        fs::create_dir_all(&common_directory).unwrap();
        fs::create_dir(self.path("cache")).unwrap();
        std::os::unix::fs::symlink(common_directory, self.path("cache/golden")).unwrap();
    }

    pub fn create_empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `photos/{a,b,c}/{cat,dog}/{0..10}.png`, and `mine.toml` with these inline method tables.
    pub fn with_images(methods: &str) -> Self {
        let project = Self::create_empty();
        project.reuse_golden_results();
        for (tint, domain) in (0..).zip(["a", "b", "c"]) {
            for (is_vertical, class) in [(true, "cat"), (false, "dog")] {
                let directory = project.path(&format!("photos/{domain}/{class}"));
                fs::create_dir_all(&directory).unwrap();
                for number in 0..10 {
                    let stripe = |x: u32, y: u32| {
                        ((if is_vertical { x } else { y }) * (20 + number) % 256) as u8
                    };
                    let image = RgbImage::from_fn(36, 40, |x, y| {
                        Rgb([stripe(x, y), 80 * tint, 20 * number as u8])
                    });
                    image.save(directory.join(format!("{number}.png"))).unwrap();
                }
            }
        }
        project.write("mine.toml", &format!("{SUITE}method = [{methods}]"));
        project
    }

    /// Swaps the labels of the target's cat and dog images with these `numbers`.
    pub fn swap_labels(&self, numbers: &[usize]) {
        for number in numbers {
            let [cat, dog, temporary] = ["cat/", "dog/", ""]
                .map(|class| self.path(&format!("photos/c/{class}{number}.png")));
            for (from, to) in [(&cat, &temporary), (&dog, &cat), (&temporary, &dog)].iter() {
                fs::rename(from, to).unwrap();
            }
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        fs::write(self.path(relative), text).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Creates a command that uses the caller's data and cache directories.
    pub fn create_command_with_user_data(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shiftbench"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Creates a command whose only environment variable is the project's cache, so the executable
    /// must find libtorch by itself.
    pub fn create_command(&self, arguments: &str) -> Command {
        let mut command = self.create_command_with_user_data(arguments);
        command.env_clear().env("SHIFTBENCH_CACHE", self.path("cache"));
        command
    }

    #[track_caller]
    pub fn run_command(&self, status: i32, arguments: &str) -> CommandOutput {
        CommandOutput::assert_exit_code(status, self.create_command(arguments).output().unwrap())
    }

    /// Runs `mine.toml`, and returns the rows of `runs.csv` for the criterion `last`.
    #[track_caller]
    pub fn run_bench(&self, flags: &str) -> Vec<CsvRow> {
        self.run_command(0, &format!("bench mine.toml {flags}"));
        self.read_runs("mine/default", "last")
    }

    pub fn read_runs(&self, report: &str, criterion: &str) -> Vec<CsvRow> {
        let mut reader =
            csv::Reader::from_path(self.path(&format!("reports/{report}/runs.csv"))).unwrap();
        reader
            .deserialize()
            .map(Result::unwrap)
            .filter(|line: &CsvRow| line["selection"] == criterion)
            .collect()
    }

    /// The mean source-validation accuracy at the last checkpoint.
    pub fn read_source_accuracy(&self, line: &CsvRow) -> f64 {
        let record = self.read_record(line);
        let last = record["checkpoints"].as_array().unwrap().last().unwrap();
        let sources: Vec<f64> = serde_json::from_value(last["source_validation"].clone()).unwrap();
        sources.iter().sum::<f64>() / sources.len() as f64
    }

    pub fn read_record(&self, line: &CsvRow) -> Value {
        serde_json::from_str(&self.read(&format!("results/runs/{}.json", line["run_id"]))).unwrap()
    }
}

pub fn get_column<'a>(lines: &'a [CsvRow], name: &str) -> Vec<&'a str> {
    lines.iter().map(|line| line[name].as_str()).collect()
}

pub fn get_reference_python_path() -> OsString {
    env::var_os("SHIFTBENCH_REFERENCE_PYTHONPATH").expect("set by cargo xtask test --full")
}

pub fn edit_json(project: &TestProject, path: &str, edit: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_str(&project.read(path)).unwrap();
    edit(&mut json);
    project.write(path, &json.to_string());
}
