//! `check`, and the detection of collapsed runs.

use crate::{project::TestProject, table_project::create_table_project};

#[test]
fn check_passes_after_bless_and_fails_on_change() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl", label = "a<b" }"#);
    assert!(project.run_command(2, "check mine.toml").stderr.contains("--bless"));
    project.run_command(0, "check mine.toml --bless");
    assert!(project.run_command(0, "check mine.toml --exact").stdout.contains("smallest drop"));
    assert!(
        project
            .run_command(0, "check mine.toml --set model.precision=bfloat16")
            .stdout
            .contains("Notice: the bits of 2 runs changed")
    );
    project.run_command(1, "check mine.toml --set model.precision=bfloat16 --exact");
    project.run_command(0, "check mine.toml --only method=erm");
    assert!(
        project
            .run_command(1, "check mine.toml --set method.a<b.enabled=false")
            .stdout
            .contains("the run is missing")
    );

    let changed = "check mine.toml --set method.a<b.lambda=0.2";
    assert!(
        project
            .run_command(1, changed)
            .stdout
            .contains("FAIL a<b, a+b->c, seed 0: the cfl loss at step 1")
    );
    let [markdown, junit] =
        ["md", "xml"].map(|kind| project.read(&format!("reports/mine/default/check.{kind}")));
    assert!(markdown.contains("gate: failed"));
    assert!(markdown.contains("| a\\<b |"));
    assert!(junit.contains("classname=\"a&lt;b\""));
    assert!(junit.contains("<failure"));
    project.run_command(0, &format!("{changed} --bless"));
    project.run_command(0, changed);
    assert!(!project.path("results/runs").exists());
    assert!(!project.path("cache/models").exists());
    project.run_bench("");
    assert_eq!(
        project.read("reports/mine/default/figures/history.svg").matches("unversioned").count(),
        2
    );
}

#[test]
fn check_uses_no_cached_features() {
    let project = TestProject::with_images(r#"{ name = "erm", model.frozen_features = true }"#);
    project.run_command(0, "check mine.toml --bless");
    project.run_bench("");
    let output = project.run_command(0, "check mine.toml");
    assert!(output.stderr.contains("computing the features"));
}

#[test]
fn reports_collapse_to_one_class() {
    let project = create_table_project(
        r#"{ name = "entropy", lambda = 1000, model.head_norm = false, train = { steps = 60, learning_rate = 0.01 } }"#,
    );
    let output = project.run_command(0, "bench mine.toml --only seed=0,task=lab->field");
    assert!(output.stdout.contains("§: a run collapsed"));
    assert!(output.stderr.contains("collapsed to one class: entropy"));
}
