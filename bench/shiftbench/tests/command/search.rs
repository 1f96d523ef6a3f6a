//! Searches, the criteria that select hyperparameters, and exported winners.

use std::fs;

use crate::{
    project::{TestProject, get_column},
    table_project::{create_table_project, generate_table},
};

/// The table of winners, and the target accuracies of all the runs.
fn run_and_read_winners(project: &TestProject, flags: &str) -> (String, String) {
    let accuracies = get_column(&project.run_bench(flags), "balanced_accuracy").join(" ");
    (project.read("reports/mine/default/tables/winners.csv"), accuracies)
}

#[test]
fn generalization_search_is_independent_of_target_labels() {
    let project = TestProject::with_images(
        r#"{ name = "erm" }, { name = "vrex", enabled = false }, { name = "hafn" }"#,
    );
    let run_all_criteria = || {
        ["", "--set pick=domain-validation"].map(|pick| {
            run_and_read_winners(
                &project,
                &format!("--set search.draws=4 --set train.steps=12 {pick}"),
            )
        })
    };
    let before = run_all_criteria();
    assert!(before[0].0.contains("hafn (source-validation)"));
    assert!(before[1].0.contains("hafn (domain-validation)"));
    // Two methods and four draws, each on the task and without each of its two sources.
    assert_eq!(fs::read_dir(project.path("results/runs")).unwrap().count(), 2 * 4 * 3);
    project.swap_labels(&[0, 1, 2, 3, 4, 5, 6]);
    for (before, after) in before.iter().zip(run_all_criteria()) {
        assert!(before.0 == after.0);
        assert!(before.1 != after.1);
    }
}

#[test]
fn label_free_criteria_are_independent_of_target_labels() {
    let deep =
        "--set search.draws=5 --set train.steps=20 --set train.learning_rate=1e-3 --set seeds=[0]";
    for (methods, flags) in [
        (r#"{ name = "erm" }, { name = "cfl" }"#, deep),
        (r#"{ name = "jda", dim = 5, sweep.dim = [2, 5, 12], sweep.lambda = [0.01, 1] }"#, ""),
    ] {
        let project = create_table_project(methods);
        let criteria =
            ["entropy", "information-maximisation", "nuclear-norm", "neighbourhood-density"];
        let run_all_criteria = || {
            criteria.map(|criterion| {
                run_and_read_winners(
                    &project,
                    &format!(
                        "{flags} --only task=lab->field --set selection=oracle --set pick={criterion}"
                    ),
                )
            })
        };
        let before = run_all_criteria();
        assert!(before.iter().any(|(winners, _)| winners.contains('=')));
        project.write("field.csv", &generate_table(45, 1.0, |row| row / 15));
        for (before, after) in before.iter().zip(run_all_criteria()) {
            assert!(before.0 == after.0);
            assert!(before.1 != after.1);
        }
    }
}

#[test]
fn winners_suite_reproduces_selected_results() {
    let project = create_table_project(
        r#"{ name = "erm" }, { name = "cfl", with = [{ name = "dann", hidden = 8 }] }, { name = "tca", dim = 3, sweep.dim = [2, 9] }"#,
    );
    let flags =
        "--set search.draws=3 --set train.steps=10 --set seeds=[0,1] --set pick=nuclear-norm";
    assert!(
        project
            .run_command(2, &format!("winners mine.toml {flags}"))
            .stderr
            .contains("finish its runs")
    );
    project.run_bench(flags);
    assert!(
        project
            .read("reports/mine/default/tables/search-space.csv")
            .contains("cfl,3,with.dann.lambda")
    );
    project
        .write("won.toml", &project.run_command(0, &format!("winners mine.toml {flags}")).stdout);
    project.run_command(0, "bench won.toml --results-dir elsewhere");
    let cells = |report: &str, suffix: &str| {
        let table = project.read(&format!("reports/{report}/default/tables/last.csv"));
        let matching_lines =
            table.lines().skip(1).filter(|line| line.contains(suffix) && !line.contains("gain"));
        matching_lines
            .map(|line| line.replacen(suffix, "", 1).split(',').take(3).collect::<String>())
            .collect::<Vec<_>>()
    };
    assert!(cells("mine-winners", "").len() == 12);
    assert!(cells("mine-winners", "") == cells("mine", " (nuclear-norm)"));
}

#[test]
fn rejects_unequal_search_or_missing_criterion() {
    let project = create_table_project(r#"{ name = "erm" }, { name = "cfl" }"#);
    for (flags, expected_message) in [
        ("", "the search needs a criterion"),
        ("--set pick=last", "cannot rank hyperparameters"),
        ("--set pick=source-validation", "has no validation split"),
        ("--set pick=domain-validation", "two or more sources"),
        ("--set pick=entropy --set method.cfl.search.draws=9", "the same number of draws"),
        (
            "--set pick=entropy --set search.fixed=['train.batchsize']",
            "did you mean `train.batch_size`",
        ),
    ] {
        let message =
            project.run_command(2, &format!("bench mine.toml --set search.draws=3 {flags}")).stderr;
        assert!(message.contains(expected_message), "{flags}: {message}");
    }
}
