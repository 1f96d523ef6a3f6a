//! Suites on feature tables, and sweeps.

use std::fs;

use crate::{
    project::{TestProject, get_column},
    table_project::{create_table_project, generate_table},
};

#[test]
fn digests_do_not_depend_on_earlier_runs_or_file_formatting() {
    let project = create_table_project(
        r#"{ name = "tca", dim = 5 }, { name = "gfk", dim = 5 }, { name = "bdaitl", dim = 5, sweep.kernel = ["linear", "rbf"] }"#,
    );
    let together = project.run_bench("--jobs 2");
    fs::remove_dir_all(project.path("results")).unwrap();
    for line in together.iter().rev() {
        project.run_bench(&format!(
            "--only method={},variant={},task={}",
            line["method"], line["variant"], line["task"]
        ));
    }
    assert_eq!(get_column(&together, "digest"), get_column(&project.run_bench(""), "digest"));

    project.write(
        "lab.csv",
        &format!(
            "My samples\r\n{}",
            project.read("lab.csv").replace(',', ";").replace('.', ",").to_uppercase()
        ),
    );
    assert!(
        project
            .run_command(0, "bench mine.toml --set seeds=[3,4]")
            .stderr
            .contains("8 reused, 0 to run")
    );
}

#[test]
fn dim_above_rank_fails_run_and_oracle() {
    let project = create_table_project(r#"{ name = "tca", dim = 5, sweep.dim = [5, 31] }"#);
    let output = project.run_command(1, "bench mine.toml");
    assert!(output.stderr.contains("dim = 31 is above the rank of the data, which is 30"));
    assert_eq!(
        get_column(&project.read_runs("mine/default", "last"), "status"),
        ["ok", "ok", "failed", "failed"]
    );
    assert!(
        output
            .stdout
            .lines()
            .any(|line| line.starts_with("| tca (oracle)") && line.contains("failed"))
    );
}

#[test]
fn rejects_incompatible_tables_before_any_run() {
    let project = create_table_project(r#"{ name = "nn" }"#);
    let field = project.read("field.csv");
    for (text, flags, expected_message) in [
        (
            field.clone(),
            "--set dataset.domains.field.ignore=['f0']",
            "has 30 features in each row, and field.csv has 29",
        ),
        (field.replace("f7,", "g7,"), "", "the column `f7` where field.csv has `g7`"),
        (
            generate_table(45, 1.0, |row| row % 3 + 1),
            "",
            "field.csv has the class `3`, which no source has",
        ),
        (field.clone() + "1,2\n", "", "field.csv: row 47 has 2 cells"),
        (field.clone(), "--set model.backbone=resnet18", "is for images"),
        (field.clone(), "--set protocol=generalization", "use \"adaptation\""),
        (field.clone(), "--set train.steps=3", "for deep methods"),
        (field.clone(), "--set method.nn.per_task.lab.preprocess=[]", "did you mean `lab->field`"),
    ] {
        project.write("field.csv", &text);
        let message = project.run_command(2, &format!("bench mine.toml {flags}")).stderr;
        assert!(message.contains(expected_message), "{message}");
    }
    assert!(!project.path("results").exists());
}

#[test]
fn rejects_oversized_kernel_with_size_and_hint() {
    let project = create_table_project(r#"{ name = "tca", dim = 1, kernel = "rbf" }"#);
    let text: String = (0..300_000).map(|row| format!("{row},1,{}\n", row % 2)).collect();
    for file in ["lab.csv", "field.csv"].iter() {
        project.write(file, &format!("a,b,species\n{text}"));
    }
    let message = project.run_command(2, "bench mine.toml").stderr;
    assert!(message.contains("600000 samples"), "{message}");
    assert!(message.contains("TiB"), "{message}");
    assert!(message.contains("\"primal\""), "{message}");
}

#[test]
fn deep_sweep_reports_every_point_and_selection() {
    let project = TestProject::with_images(
        r#"{ name = "erm" }, { name = "cfl", sweep = { lambda = [0, 1], train.learning_rate = [1e-3, 0.01] } }"#,
    );
    let table = project.run_command(0, "bench mine.toml").stdout;
    let lines = project.read_runs("mine/default", "last");
    let point = |lambda, rate| format!("lambda={lambda} train.learning_rate={rate}");
    assert_eq!(
        get_column(&lines, "variant"),
        ["", "", &point(0, 0.001), &point(0, 0.01), &point(1, 0.001), &point(1, 0.01)]
    );
    let digests = get_column(&lines, "digest");
    assert!(digests[0] == digests[2]);
    assert!((1..6).all(|index| index == 2 || !digests[..index].contains(&digests[index])));
    assert!(
        ["cfl (default)", "cfl (source-validation)", "cfl (oracle)"]
            .iter()
            .all(|title| table.contains(title))
    );
}
