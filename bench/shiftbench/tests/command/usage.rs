//! Common commands and their error messages.

use std::fs;

use shiftbench_config::BUILTIN_SUITES;

use crate::project::{TestProject, get_column};

#[test]
fn quickstart_learns_sources_and_loses_accuracy_on_target() {
    let project = TestProject::create_empty();
    let output = project
        .run_command(0, "bench quickstart --only seed=0,method=erm --only seed=0,task=solid");
    assert!(output.stderr.starts_with("quickstart: profile default"));
    assert!(output.stdout.contains("| erm"));
    assert!(output.stdout.contains("1 of 3 seeds, so no error bar"));

    let lines = project.read_runs("quickstart/default", "last");
    assert_eq!(lines.len(), 8);
    let mut accuracy_drop = 0.0;
    for line in &lines {
        let sources = project.read_source_accuracy(line);
        assert!(sources > 75.0, "{line:?}: {sources}");
        assert!(line["train_images_per_second"].parse::<f64>().unwrap() > 0.0);
        accuracy_drop += (sources - line["accuracy"].parse::<f64>().unwrap()) / 8.0;
    }
    assert!(accuracy_drop > 10.0, "{accuracy_drop}");
}

#[test]
fn runs_are_ordered_by_seed_and_deduplicated() {
    let project = TestProject::with_images(
        r#"{ name = "erm" }, { name = "cfl" }, { name = "erm", label = "again" }"#,
    );
    let log = project.run_command(0, "bench mine.toml --set seeds=[5,6] --jobs 1").stderr;
    let order: Vec<&str> =
        log.lines().filter_map(|line| line.split_once("] ")?.1.split(':').next()).collect();
    assert_eq!(
        order,
        [
            "erm, a+b->c, seed 5",
            "cfl, a+b->c, seed 5",
            "erm, a+b->c, seed 6",
            "cfl, a+b->c, seed 6"
        ]
    );
    assert_eq!(project.read_runs("mine/default", "last").len(), 6);
}

#[test]
fn dry_run_writes_and_downloads_nothing() {
    let project = TestProject::create_empty();
    let output = project.run_command(0, "bench pacs --profile ci --only task=sketch --dry-run");
    assert!(output.stdout.contains("would be fetched"));
    assert!(output.stdout.contains("7 to run"));
    assert!(output.stdout.contains("about"));
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 0);
}

#[test]
fn rejects_invalid_input_before_any_run() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    project.write("junk.safetensors", "junk");
    for (flags, expected_message) in [
        ("--device cuda:99", "cuda:99 was requested"),
        ("--only task=d", "unknown task `d`"),
        ("--only method=erm --only methd=cfl", "did you mean `method`"),
        ("--set dataset.root=nowhere", "nowhere does not exist"),
        ("--set model.backbone=junk.safetensors", "not a safetensors file"),
        ("--set model.frozen_stages=5", "would reach no parameter"),
        ("--set tasks=pairs", "has only one"),
        ("--set method.erm.forward_target=true", "under generalization"),
        ("--set train.holdout=0.01", "too small to hold out"),
        ("--set train.holdout=0 --set selection=source-validation", "has no validation split"),
        ("--jobs 0", "--jobs"),
    ] {
        let message = project.run_command(2, &format!("bench mine.toml {flags}")).stderr;
        assert!(message.contains(expected_message), "{flags}: {message}");
    }
    project.write("photos/c/dog/broken.jpg", "no image");
    assert!(project.run_command(2, "bench mine.toml").stderr.contains("broken.jpg"));
    assert!(project.run_command(2, "bench pcas").stderr.contains("did you mean `pacs`"));
    assert!(project.run_command(2, "report mine").stderr.contains("run `bench` first"));
    assert!(!project.path("results").exists());
}

#[test]
fn corrupt_record_is_reported_and_recomputed() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let before = project.run_bench("");
    project.write(&format!("results/runs/{}.json", before[0]["run_id"]), "{");
    assert!(
        project
            .run_command(0, "bench mine.toml")
            .stderr
            .contains(&format!("{}.json is corrupt", before[0]["run_id"]))
    );
    assert_eq!(
        get_column(&project.read_runs("mine/default", "last"), "digest"),
        get_column(&before, "digest")
    );
}

#[test]
fn results_and_reports_hold_no_path() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let root = project.path("photos").display().to_string();
    project.run_bench(&format!("--set dataset.root={root}"));
    let files = ["results", "reports"]
        .into_iter()
        .flat_map(|directory| walkdir::WalkDir::new(project.path(directory)));
    let texts: Vec<String> =
        files.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()).collect();
    assert!(texts.len() > 5);
    assert!(texts.iter().all(|text| !text.contains("photos")));
}

#[test]
fn list_reads_every_built_in_suite() {
    let list = TestProject::create_empty().run_command(0, "list").stdout;
    assert!(BUILTIN_SUITES.iter().all(|(name, _)| list.contains(name)));
    assert!(list.contains("frequencies = 50"));
}
