//! Each page's examples, run on small data with the names that they use.

use std::{env, fs, path::Path, process::Command};

use crate::{
    manual::pages::{REPOSITORY_ROOT, list_pages, read_code_blocks, read_repository_file},
    project::{CommandOutput, TestProject, get_column},
    table_project::{create_table_project, generate_table},
};

/// What an example of a suite's tables leaves out.
const SUITE: &str = r#"
name = "my-suite"
protocol = "adaptation"
seeds = [0]
train = { steps = 4, batch_size = 8, learning_rate = 1e-3, holdout = 0.2 }
"#;
const TINY: &str = r#"model = { backbone = "tiny", image_size = 32, precision = "float32" }"#;
const ERM: &str = r#"method = [{ name = "erm" }]"#;
const PHOTOS: &str = r#"dataset.root = "photos""#;
const ONE_TASK: &str = r#"tasks = [{ sources = ["a", "b"], target = "c" }]"#;
const EACH_DOMAIN: &str = r#"tasks = "leave-one-out""#;

fn write_suite(project: &TestProject, parts: &[&str]) {
    project.write("my-suite.toml", &format!("{SUITE}{}", parts.join("\n")));
}

fn create_image_project(parts: &[&str]) -> TestProject {
    let project = TestProject::with_images("");
    write_suite(&project, &[&[TINY, PHOTOS], parts].concat());
    project
}

fn read_last_column(project: &TestProject, name: &str) -> Vec<String> {
    project.read_runs("my-suite/default", "last").iter().map(|line| line[name].clone()).collect()
}

/// Runs bash in the project's directory, with `shiftbench` in place of `cargo xtask`.
fn create_bash_command(project: &TestProject, script: &str) -> Command {
    let built = Path::new(env!("CARGO_BIN_EXE_shiftbench")).parent().unwrap();
    let mut command = Command::new("bash");
    command
        .args(["-euo", "pipefail", "-c", &script.replace("cargo xtask ", "shiftbench ")])
        .current_dir(project.path(""))
        .env("PATH", format!("{}:{}", built.display(), env::var("PATH").unwrap()));
    command
}

#[track_caller]
fn run_with_user_data(project: &TestProject, script: &str) -> CommandOutput {
    CommandOutput::assert_exit_code(0, create_bash_command(project, script).output().unwrap())
}

/// Runs `script` with the project as its home directory and its cache.
#[track_caller]
fn run_in_project(project: &TestProject, script: &str) -> CommandOutput {
    let mut command = create_bash_command(project, script);
    command.env("HOME", project.path("")).env("SHIFTBENCH_CACHE", project.path("cache"));
    CommandOutput::assert_exit_code(0, command.env_remove("SHIFTBENCH_DATA").output().unwrap())
}

/// `lab.csv` as a MAT 5 file of two matrices, with the samples in columns.
fn write_mat(project: &TestProject, [features, labels]: [&str; 2]) {
    let lab: Vec<Vec<f64>> = project
        .read("lab.csv")
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect())
        .collect();
    let variable = |values: Vec<f64>| {
        let shape = vec![values.len() / lab.len(), lab.len()];
        let array = matrw::NumericArray::new(shape, matrw::MatlabType::F64(values), None);
        matrw::MatVariable::NumericArray(array.unwrap())
    };
    let mut file = matrw::MatFile::new();
    file.insert(features, variable(lab.iter().flat_map(|row| &row[..30]).copied().collect()));
    file.insert(labels, variable(lab.iter().map(|row| row[30]).collect()));
    matrw::save_matfile_v7(project.path("lab.mat").to_str().unwrap(), file, false).unwrap();
}

/// A table with more columns on its left: their names, and their cells by row.
fn prepend_columns(table: &str, names: &str, cells: impl Fn(usize) -> String) -> String {
    let left = [names.to_owned()].into_iter().chain((0..).map(cells));
    left.zip(table.lines()).map(|(left, line)| format!("{left},{line}\n")).collect()
}

#[test]
fn every_page_with_code_blocks_is_tested() {
    for page in list_pages().iter().filter(|page| read_repository_file(page).contains("```")) {
        assert!(
            include_str!("examples.rs").contains(&format!("read_code_blocks(\"{page}\")")),
            "{page}"
        );
    }
}

#[test]
fn runs_image_suite_example() {
    let [images, _] = read_code_blocks("docs/suites.md");
    let project = TestProject::with_images("");
    project.write("example.toml", &images);
    assert!(project.run_command(0, "bench example.toml --dry-run").stderr.contains("27 runs"));
    project.run_command(
        0,
        "bench example.toml --profile smoke --set model.backbone=tiny --only task=a",
    );
    assert_eq!(
        get_column(&project.read_runs("my-images/smoke", "last"), "method"),
        ["erm", "cfl", "cfl+dann"]
    );
}

#[test]
fn runs_feature_suite_example() {
    let [_, features] = read_code_blocks("docs/suites.md");
    let project = create_table_project("");
    write_mat(&project, ["X_src", "Y_src"]);
    project.write("example.toml", &features);
    let output = project.run_command(0, "bench example.toml");
    let lines = project.read_runs("my-features/default", "last");
    let forwards: Vec<_> =
        lines.iter().filter(|line| line["task"] == "lab->field").cloned().collect();
    assert_eq!(get_column(&forwards, "variant"), ["", "", "mu=0.2", "mu=0.5", "mu=0.8"]);
    assert!(lines.len() == 10);
    assert!(lines.iter().all(|line| line["accuracy"].parse::<f64>().unwrap() > 50.0));
    assert!(output.stdout.contains("bdaitl mu=0.5 (default)"));
    assert!(output.stdout.contains("bdaitl (oracle)"));
    assert_eq!(project.read_record(&forwards[2])["instance_weights"].as_array().unwrap().len(), 60);
}

#[test]
fn runs_every_data_layout_example() {
    let [directories, lists, files, one_file, hash, pinned] = read_code_blocks("docs/data.md");
    let tasks = |project: &TestProject, model: &str, dataset: &str| {
        write_suite(project, &[EACH_DOMAIN, ERM, model, dataset]);
        project.run_command(0, "bench my-suite.toml");
        read_last_column(project, "task")
    };

    let images = TestProject::with_images("");
    assert_eq!(tasks(&images, TINY, &directories), ["a", "b", "c"]);
    for (list, domain, numbers) in [
        ("web", "a", 0..10),
        ("shop_train", "b", 0..6),
        ("shop_val", "b", 6..8),
        ("shop_test", "b", 8..10),
    ] {
        let lines = numbers.map(|n| format!("{domain}/cat/{n}.png 0\n{domain}/dog/{n}.png 1\n"));
        images.write(&format!("{list}.txt"), &lines.collect::<String>());
    }
    assert_eq!(tasks(&images, TINY, &lists), ["web", "shop"]);

    // With a copy in the data directory, the URLs are not requested.
    let copy = "mkdir -p cache/data; mv photos cache/data/my-photos; cd cache/data/my-photos";
    let sum = run_in_project(&images, &format!("{copy}\n{hash}")).stdout;
    assert_eq!(tasks(&images, TINY, &pinned.replace('…', &sum[..64])), ["a", "b", "c"]);

    let features = TestProject::create_empty();
    let [lab, field] = [1.0, 2.0].map(|offset| generate_table(60, offset, |row| row % 3));
    features.write("lab.csv", &lab);
    write_mat(&features, ["X", "y"]);
    features.write("field.csv", &prepend_columns(&field, "id", |row| format!("f{row}")));
    assert_eq!(tasks(&features, "", &files), ["lab", "field"]);
    let all = prepend_columns(&lab, "site,patient", |row| format!("site{},{}", row / 30, row / 2));
    features.write("all.csv", &all.replace("species", "diagnosis"));
    assert_eq!(tasks(&features, "", &one_file), ["site0", "site1"]);
}

#[test]
fn runs_search_examples() {
    let [search, winners] = read_code_blocks("docs/search.md");
    let project = create_image_project(&[ONE_TASK, ERM, &search]);
    project.run_command(0, "bench my-suite.toml");
    let run_ids = read_last_column(&project, "run_id");
    assert_eq!(run_ids.len(), 20);
    assert!(run_in_project(&project, &winners).stderr.contains("1 reused, 0 to run"));
}

#[test]
fn runs_published_results_example() {
    let [published] = read_code_blocks("docs/reports.md");
    let project = create_image_project(&[EACH_DOMAIN, ERM, &published]);
    fs::rename(project.path("photos/c"), project.path("photos/sketch")).unwrap();
    project.run_command(0, "bench my-suite.toml --only task=sketch");
    assert!(project.read("reports/my-suite/default/tables/published.csv").contains("82.7,86.7"));
}

#[test]
fn runs_verify_example() {
    let [verify] = read_code_blocks("docs/reproducibility.md");
    let project = create_image_project(&[ONE_TASK, ERM]);
    assert!(
        run_in_project(&project, &verify)
            .stdout
            .ends_with("the bits match\n1 of 1 runs verified\n")
    );
}

#[test]
fn runs_gate_examples() {
    let [commands, workflow] = read_code_blocks("docs/gate.md");
    let project = create_image_project(&[ONE_TASK, ERM, "[profile.ci]"]);
    run_in_project(&project, &commands);
    let steps =
        Vec::from_iter(workflow.lines().filter_map(|line| Some(line.split_once("run:")?.1)));
    run_in_project(&project, &format!("GITHUB_STEP_SUMMARY=summary.md\n{}", steps.join("\n")));
    assert!(project.read("summary.md").contains("| erm"));
}

#[test]
fn runs_cluster_examples() {
    let [shards, slurm] = read_code_blocks("docs/clusters.md");
    let project = create_image_project(&[EACH_DOMAIN, ERM]);
    for shard in [2, 3] {
        let elsewhere = "--results-dir other-machine/results";
        project.run_command(0, &format!("bench my-suite.toml --shard {shard}/3 {elsewhere}"));
    }
    run_in_project(&project, &shards);
    assert_eq!(read_last_column(&project, "task"), ["a", "b", "c"]);

    // It asks for a GPU. `cluster.rs` runs jobs without one.
    let planned = run_in_project(&project, &format!("{} --dry-run", slurm.trim_end()));
    assert!(planned.stderr.starts_with("pacs: profile paper"), "{}", planned.stderr);
}

#[test]
fn runs_completion_and_schema_example() {
    let [commands] = read_code_blocks("docs/install.md");
    let project = TestProject::create_empty();
    let registered = ". ~/.local/share/bash-completion/completions/shiftbench; complete -p";
    assert!(
        run_in_project(&project, &format!("{commands}{registered}")).stdout.contains("shiftbench")
    );
    assert!(project.read("suite.schema.json").contains("\"frequencies\""));
}

#[test]
#[ignore = "needs pretrained weights: cargo xtask test --full"]
fn runs_export_and_predict_example() {
    let [commands] = read_code_blocks("docs/models.md");
    let project = TestProject::with_images("");
    let first_run = "$(sed -n 2p reports/*/default/runs.csv | cut -d, -f1)";
    let commands = commands.replace("RUN", first_run);
    run_with_user_data(&project, &format!("cp -r photos/c/cat new-photos\n{commands}"));
    let labels = project.read("labels.csv");
    assert_eq!(labels.lines().filter(|line| line.contains(".png,cat,")).count(), 10, "{labels}");
}

#[test]
#[ignore = "needs PyTorch: cargo xtask test --full"]
fn runs_external_program_example() {
    // `.ci/install` builds the crate and runs it.
    let [_crate, row] = read_code_blocks("docs/own-method.md");
    let project = create_image_project(&[ONE_TASK, &row]);
    project.write("train.py", &read_repository_file("examples/pytorch/train.py"));
    run_in_project(
        &project,
        "PYTHONPATH=$SHIFTBENCH_REFERENCE_PYTHONPATH shiftbench bench my-suite.toml",
    );
    assert_eq!(
        [read_last_column(&project, "method"), read_last_column(&project, "status")],
        [["small-cnn"], ["ok"]]
    );
}

#[test]
#[ignore = "needs PACS, Office-Caltech and pretrained weights: cargo xtask test --full"]
fn runs_readme_commands() {
    let [first, further_commands] = read_code_blocks("README.md");
    let project = TestProject::create_empty();
    let root = fs::canonicalize(REPOSITORY_ROOT).unwrap();
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-r").arg(root.join("results")).arg(project.path("")).status().unwrap().success()
    );
    for line in first.lines().chain(further_commands.lines()) {
        let command = line.split('#').next().unwrap().trim_end();
        let smaller = match command.strip_prefix("cargo xtask ").unwrap() {
            "bench pacs" => "--profile ci --only method=erm,task=photo",
            "bench quickstart" => "--only method=erm,seed=0",
            "install" | "test" => {
                assert!(
                    (read_repository_file(".ci/run") + &read_repository_file(".ci/install"))
                        .contains(command)
                );
                continue;
            }
            _ => "",
        };
        let table = run_with_user_data(&project, &format!("{command} {smaller}")).stdout;
        assert!(table.lines().count() > 2, "{command}: {table}");
    }
}
