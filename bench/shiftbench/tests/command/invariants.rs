//! The invariants of `docs/architecture.md`, in its order.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::Result;
use shiftbench_config::Protocol;
use shiftbench_deep::{InputRequirement, create_deep_registry};
use shiftbench_shallow::create_shallow_registry;

use crate::{
    method_lists::{format_method_tables, has_hyperparameter, list_deep_methods},
    project::{CommandOutput, CsvRow, TestProject, get_column},
    table_project::{create_table_project, generate_table},
};

const ADAPTATION_FLAGS: &str = "--set protocol=adaptation --set model.batch_norm=training";

fn count_distinct(values: Vec<&str>) -> usize {
    values.into_iter().collect::<BTreeSet<_>>().len()
}

/// Returns a project with every deep method that supports `protocol`, and the flags that select it.
fn create_project_with_all_methods(protocol: Protocol) -> (TestProject, &'static str) {
    let project =
        TestProject::with_images(&format_method_tables(&list_deep_methods(protocol), &[]));
    (project, if protocol == Protocol::Adaptation { ADAPTATION_FLAGS } else { "" })
}

#[test]
fn permuting_target_labels_preserves_weights() {
    for protocol in [Protocol::Generalization, Protocol::Adaptation] {
        let (project, flags) = create_project_with_all_methods(protocol);
        let run_suite = || {
            project.run_bench(flags);
            project.read_runs("mine/default", "source-validation")
        };
        let before = run_suite();
        project.swap_labels(&[0, 3, 4, 8]);
        let after = run_suite();
        assert_eq!(before.len(), list_deep_methods(protocol).len());
        for name in ["digest", "weights_digest", "step"] {
            assert_eq!(get_column(&before, name), get_column(&after, name));
        }
        let read_correct_mask =
            |run| project.read_record(run)["checkpoints"][0]["target"]["correct"].clone();
        for (before, after) in before.iter().zip(&after) {
            assert_ne!(read_correct_mask(before), read_correct_mask(after));
        }
    }
}

#[test]
fn permuting_target_labels_preserves_shallow_predictions() {
    let methods = create_shallow_registry().list_schemas();
    let project = create_table_project(&format_method_tables(&methods, &[("mu", "\"auto\"")]));
    let before = project.run_bench("--only task=lab->field");
    project.write("field.csv", &generate_table(45, 1.0, |row| row / 15));
    let after = project.run_bench("--only task=lab->field");
    assert_eq!(before.len(), methods.len());
    assert_eq!(get_column(&before, "digest"), get_column(&after, "digest"));
    assert_ne!(get_column(&before, "accuracy"), get_column(&after, "accuracy"));
}

#[test]
fn only_adaptation_depends_on_target_samples() {
    let project = TestProject::with_images(r#"{ name = "cfl" }"#);
    let weights = || {
        ["", ADAPTATION_FLAGS]
            .map(|flags| project.run_bench(flags).remove(0)["weights_digest"].clone())
    };
    let before = weights();
    for number in 0..5 {
        fs::remove_file(project.path(&format!("photos/c/cat/{number}.png"))).unwrap();
    }
    let after = weights();
    assert!(before[0] == after[0]);
    assert!(before[1] != after[1]);
}

#[test]
fn names_paths_and_loader_threads_preserve_identity() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    project.run_bench("");
    fs::rename(project.path("photos"), project.path("moved")).unwrap();
    fs::rename(project.path("moved/a/cat/0.png"), project.path("moved/a/cat/renamed.png")).unwrap();
    fs::remove_dir_all(project.path("cache")).unwrap();
    let flags =
        "--set dataset.root=moved --set name=other --set method.cfl.label=mine --loader-threads 3";
    assert!(
        project
            .run_command(0, &format!("bench mine.toml {flags}"))
            .stderr
            .contains("2 reused, 0 to run")
    );
    assert!(!project.path("cache/images").exists());
    assert!(
        project
            .run_command(0, &format!("bench mine.toml {flags} --fresh"))
            .stderr
            .contains("0 reused, 2 to run")
    );
}

#[test]
fn config_seed_pixel_or_platform_change_adds_record() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let flags = [
        "",
        "--set train.weight_decay=0.1",
        "--set seeds=[1]",
        "--set model.dropout=0.5",
        "--set model.frozen_stages=2",
        "--set train.augment.flip=false",
    ];
    let mut lines = flags.map(|flags| project.run_bench(flags)).concat();
    assert_eq!(count_distinct(get_column(&lines, "weights_digest")), flags.len());

    lines.extend(project.run_bench("--threads 2"));
    let path = project.path("photos/c/cat/0.png");
    let mut image = image::open(&path).unwrap().into_rgb8();
    image[(0, 0)].0[0] ^= 1;
    image.save(path).unwrap();
    lines.extend(project.run_bench(""));
    assert_eq!(fs::read_dir(project.path("results/runs")).unwrap().count(), flags.len() + 2);
    let identities = lines.iter().map(|line| &line["run_id"][..16]).collect();
    assert_eq!(count_distinct(identities), flags.len() + 1, "threads belong to the platform");
}

#[test]
fn digests_do_not_depend_on_earlier_runs() {
    for (protocol, extra_flags) in [
        (Protocol::Adaptation, ""),
        (
            Protocol::Generalization,
            "--set model.precision=auto --set model.dropout=0.2 --threads 2",
        ),
    ] {
        let (project, flags) = create_project_with_all_methods(protocol);
        let flags = format!("{flags} {extra_flags}");
        let sequential = project.run_bench(&format!("{flags} --jobs 1"));
        assert_eq!(
            count_distinct(get_column(&sequential, "digest")),
            list_deep_methods(protocol).len()
        );
        fs::remove_dir_all(project.path("results")).unwrap();
        project.run_bench(&format!("{flags} --only method=cfl"));
        let concurrent = project.run_bench(&format!("{flags} --jobs 2 --loader-threads 3"));
        assert_eq!(get_column(&sequential, "digest"), get_column(&concurrent, "digest"));
    }
}

/// Returns a project with `erm`, and with every method that adds a term to it at `lambda = 0`.
fn create_zero_weight_project(protocol: Protocol) -> TestProject {
    let mut methods = list_deep_methods(protocol);
    methods.retain(|method| {
        method.name == "erm" || (!method.supervises && has_hyperparameter(method, "lambda"))
    });
    TestProject::with_images(&format_method_tables(&methods, &[("lambda", "0")]))
}

#[test]
fn zero_weight_reproduces_baseline() {
    let count_digests = |project: &TestProject, flags: &str| {
        count_distinct(get_column(&project.run_bench(flags), "digest"))
    };
    let generalization = create_zero_weight_project(Protocol::Generalization);
    assert_eq!(count_digests(&generalization, "--set model.dropout=0.3"), 1);
    assert_eq!(count_digests(&generalization, "--set model.precision=auto"), 1);

    let adaptation = create_zero_weight_project(Protocol::Adaptation);
    assert_eq!(count_digests(&adaptation, "--set protocol=adaptation"), 1);
    // With batch statistics, forwarding the target changes the running statistics. A method that
    // reads the target then matches `erm` only with `forward_target`.
    let plain_runs = adaptation.run_bench(ADAPTATION_FLAGS);
    let control_runs =
        adaptation.run_bench(&format!("{ADAPTATION_FLAGS} --set method.erm.forward_target=true"));
    let find_erm_digest =
        |runs: &[CsvRow]| runs.iter().find(|run| run["method"] == "erm").unwrap()["digest"].clone();
    assert_ne!(find_erm_digest(&plain_runs), find_erm_digest(&control_runs));
    let registry = create_deep_registry();
    for run in &plain_runs {
        let baseline_runs = match registry.get_input_requirement(&run["method"]).unwrap() {
            InputRequirement::Sources | InputRequirement::MultipleSources => &plain_runs,
            _ => &control_runs,
        };
        assert_eq!(run["digest"], find_erm_digest(baseline_runs), "{}", run["method"]);
    }
}

#[test]
fn report_needs_only_records() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    let table = project.run_command(0, "bench mine.toml --set seeds=[0,1]").stdout;
    let page = project.read("reports/mine/default/index.html");
    for directory in ["photos", "cache", "reports"] {
        fs::remove_dir_all(project.path(directory)).unwrap();
    }
    assert_eq!(project.run_command(0, "report mine.toml").stdout, table);
    assert_eq!(project.run_command(0, "report mine --profile default").stdout, table);
    assert_eq!(project.read("reports/mine/default/index.html"), page);
}

#[test]
fn diverged_run_is_reported_and_not_retried() {
    let project = TestProject::with_images(
        r#"{ name = "erm", label = "wild", train = { optimiser = "sgd", learning_rate = 1e30 } }, { name = "erm" }"#,
    );
    for reused in ["0 reused", "2 reused"] {
        let output = project.run_command(1, "bench mine.toml --jobs 1");
        assert!(output.stdout.contains("failed"));
        assert!(output.stderr.contains("diverged"));
        assert!(output.stderr.contains(reused));
        assert_eq!(
            get_column(&project.read_runs("mine/default", "last"), "status"),
            ["failed", "ok"]
        );
    }
    project.run_command(0, "bench mine.toml --only method=erm");
}

/// Kills the first worker as it starts, and expects the exit status 1.
fn run_bench_and_kill_worker(project: &TestProject, flags: &str) {
    let mut bench_process = project
        .create_command(&format!("bench mine.toml --jobs 1 {flags}"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(bench_process.stderr.as_mut().unwrap()).lines().next();
    let worker = (0..6000).find_map(|_| {
        thread::sleep(Duration::from_millis(10));
        let threads = fs::read_dir(format!("/proc/{}/task", bench_process.id())).unwrap();
        threads
            .filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok())
            .find(|pids| !pids.is_empty())
    });
    let killed = Command::new("sh")
        .args(["-c", &format!("kill -9 {}", worker.unwrap_or(bench_process.id().to_string()))])
        .status();
    assert!(killed.unwrap().success());

    CommandOutput::assert_exit_code(1, bench_process.wait_with_output().unwrap());
}

#[test]
fn retries_run_after_worker_crash() {
    let project = TestProject::with_images(
        r#"{ name = "erm", label = "endless", train.steps = 100000 }, { name = "erm" }"#,
    );
    run_bench_and_kill_worker(&project, "");
    let lines = project.read_runs("mine/default", "last");
    assert_eq!(get_column(&lines, "status"), ["failed", "ok"]);
    assert!(lines[0]["cause"].contains("SIGKILL"));
    assert!(
        project.run_command(0, "bench mine.toml --dry-run").stderr.contains("1 reused, 1 to run")
    );
}

#[test]
fn crash_preserves_finished_record() {
    let project =
        TestProject::with_images(r#"{ name = "erm", train.steps = 300, train.score_every = 300 }"#);
    let before = project.run_bench("");
    run_bench_and_kill_worker(&project, "--fresh");
    assert_eq!(project.read_runs("mine/default", "last"), before);
}

#[test]
fn published_results_stay_separate_from_measured_tables() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    let read_measured_tables = || {
        ["last.csv", "last.tex", "comparisons.csv"]
            .map(|name| project.read(&format!("reports/mine/default/tables/{name}")))
    };
    project.run_bench("");
    let before = read_measured_tables();
    let published_rows = r#"published.rows = [{ method = "erm", source = "A paper", accuracy = { "a+b->c" = 99.9 } }]"#;
    project.write("mine.toml", &format!("{}\n{published_rows}", project.read("mine.toml")));
    project.run_bench("");
    let table = project.read("reports/mine/default/tables/published.tex");
    assert!(read_measured_tables() == before);
    assert!(["Quoted, not measured", "99.9", "A paper"].iter().all(|part| table.contains(part)));
}

#[test]
fn only_backend_crate_names_libtorch() {
    let mut crate_names = BTreeSet::new();
    for entry in walkdir::WalkDir::new("..").into_iter().map(Result::unwrap) {
        let path = entry.path().to_str().unwrap();
        if path.ends_with("Cargo.toml") || path.contains("/src/") && path.ends_with(".rs") {
            let text = fs::read_to_string(path).unwrap();
            let is_name = |word: &str| {
                ["tch", "torch-sys", "torch_sys", "burn-tch", "burn_tch", "LibTorch", "TchTensor"]
                    .contains(&word)
            };
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
            if words.any(is_name)
                || ["::libtorch", "burn::backend"].iter().any(|name| text.contains(name))
            {
                crate_names.insert(path.split('/').nth(1).unwrap().to_owned());
            }
        }
    }
    assert_eq!(Vec::from_iter(crate_names), ["backend"]);
}
