//! Both families on both kinds of data, partial tasks, upper bounds and `shift`.

use std::fs;

use shiftbench_deep::{InputRequirement, create_deep_registry};

use crate::{
    method_lists::format_method_tables,
    project::{TestProject, get_column},
    table_project::{create_table_project, generate_table},
};

const FROZEN: &str = "--set protocol=adaptation --set model.frozen_features=true";

#[test]
fn extracts_frozen_features_once_for_both_families() {
    let project = TestProject::with_images(
        r#"{ name = "safn" }, { name = "jda", dim = 3 }, { name = "nn", preprocess = ["z-score"] }"#,
    );
    let command = format!("bench mine.toml {FROZEN} --set seeds=[0,1]");
    let output = project.run_command(0, &command);
    assert!(output.stderr.contains("4 runs"));
    assert!(output.stderr.matches("computing the features").count() == 3);
    assert!(output.stdout.lines().any(|line| line.starts_with("| jda")
        && line.split('|').nth(2).is_some_and(|cell| !cell.contains('±'))));
    let before = project.read_runs("mine/default", "last");
    assert!(
        !project
            .run_command(0, &format!("{command} --fresh --set name=other"))
            .stderr
            .contains("computing")
    );

    let file =
        fs::read_dir(project.path("cache/features")).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, [0; 100]).unwrap();
    let recomputed = project.run_command(0, &format!("{command} --fresh --jobs 1")).stderr;
    assert!(recomputed.contains(&format!("{} is corrupt", file.display())));
    assert_eq!(
        get_column(&project.read_runs("mine/default", "last"), "digest"),
        get_column(&before, "digest")
    );
}

#[test]
fn deep_methods_learn_on_tables_independently_of_target_labels_and_order() {
    let registry = create_deep_registry();
    let mut methods = registry.list_schemas();
    methods.retain(|method| {
        registry.get_input_requirement(method.name) != Some(InputRequirement::MultipleSources)
    });
    let project = create_table_project(&format_method_tables(&methods, &[]));
    let flags = "--only task=lab->field --set seeds=[0] --set train.steps=60 --set train.learning_rate=3e-3 --set dataset.preprocess=['z-score']";
    let before = project.run_bench(flags);
    assert!(before.len() == methods.len(), "{before:?}");
    assert!(
        before.iter().all(|line| line["accuracy"].parse::<f64>().unwrap() > 40.0),
        "{before:?}"
    );
    let scorers = ["entropy", "information-maximisation", "nuclear-norm", "neighbourhood-density"];
    let steps = || {
        scorers.map(|criterion| {
            get_column(&project.read_runs("mine/default", criterion), "step").join(" ")
        })
    };
    let selected_steps = steps();
    assert!(selected_steps.iter().all(|steps| steps.split(' ').count() == methods.len()));

    let permuted = generate_table(45, 1.0, |row| row / 15);
    let (header, rows) = permuted.split_once('\n').unwrap();
    project.write(
        "field.csv",
        &[header].into_iter().chain(rows.lines().rev()).collect::<Vec<_>>().join("\n"),
    );
    assert_eq!(
        get_column(&project.run_bench(flags), "weights_digest"),
        get_column(&before, "weights_digest")
    );
    assert_eq!(steps(), selected_steps);
}

#[test]
fn partial_tasks_filter_classes_and_average_separately() {
    let project = create_table_project(
        r#"{ name = "nn" }, { name = "erm", train.steps = 5 }, { name = "erm", label = "bound", train.steps = 5, upper_bound = true }"#,
    );
    let tasks = "--set seeds=[0] --set tasks=[{sources=['lab'],target='field',partial=false},{sources=['lab'],target='field'}]";
    let output =
        project.run_command(0, &format!("bench mine.toml {tasks} --set target_classes=[0,2]"));
    let lines = project.read_runs("mine/default", "last");
    let samples = lines.iter().map(|line| {
        project.read_record(line)["checkpoints"][0]["target"]["samples"].as_u64().unwrap()
    });
    assert_eq!(samples.collect::<Vec<_>>(), [45, 30, 45, 30, 9, 6]);
    assert!(output.stdout.contains("closed-set: target"));
    assert!(output.stdout.contains("partial: target"));
    assert!(output.stdout.contains("bound: an upper bound"));
    assert!(
        project
            .run_command(2, &format!("bench mine.toml {tasks} --set target_classes=[7]"))
            .stderr
            .contains("unknown class `7`")
    );
}

#[test]
fn rejects_target_class_absent_from_sources() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    fs::create_dir(project.path("photos/c/bird")).unwrap();
    fs::rename(project.path("photos/c/cat/0.png"), project.path("photos/c/bird/0.png")).unwrap();
    assert!(
        project
            .run_command(2, "bench mine.toml")
            .stderr
            .contains("`c` has the class `bird`, which no source has")
    );
}

#[test]
fn swad_preserves_training_trajectory() {
    let project = TestProject::with_images(
        r#"{ name = "erm" }, { name = "erm", label = "half", train.swad = "second-half" }, { name = "erm", label = "valley", train.swad = true }"#,
    );
    let lines = project.run_bench("--set train.steps=24 --set train.score_every=6");
    let logs: Vec<_> =
        lines.iter().map(|line| project.read_record(line)["checkpoints"].clone()).collect();
    for (line, log) in lines.iter().zip(&logs).skip(1) {
        assert!(line["weights_digest"] != lines[0]["weights_digest"]);
        assert!((0..4).all(|index| log[index]["losses"] == logs[0][index]["losses"]));
    }
    assert!(logs[1][1] == logs[0][1]);
    assert!(logs[1][2]["norms"] != logs[0][2]["norms"]);
    // The second half of two steps is the last one.
    let short = project.run_bench("--set train.steps=2");
    assert_eq!(short[0]["weights_digest"], short[1]["weights_digest"]);
}

#[test]
fn batch_norm_options_and_source_methods_change_weights() {
    let methods = r#"{ name = "erm" }, { name = "erm", label = "adabn", model.adabn = true },
        { name = "erm", label = "live", model.batch_norm = "training" }, { name = "erm", label = "own", model.batch_norm = "per-domain" },
        { name = "mixup" }, { name = "groupdro", eta = 1 }, { name = "vrex" }"#;
    let project = TestProject::with_images(methods);
    let lines = project.run_bench("--set protocol=adaptation");
    let digests = get_column(&lines, "weights_digest");
    assert!((1..7).all(|index| !digests[..index].contains(&digests[index])));
    let [plain, adapted] =
        [0, 1].map(|index| project.read_record(&lines[index])["checkpoints"][1].clone());
    assert!(plain["losses"] == adapted["losses"]);
    assert!(plain["norms"]["source"] == adapted["norms"]["source"]);
    assert!(
        project.run_command(2, "bench mine.toml").stderr.contains("adabn cannot see the target")
    );
}

#[test]
fn shift_measures_tables_images_and_trained_runs() {
    let on_tables = create_table_project(r#"{ name = "nn" }"#);
    assert!(
        on_tables
            .run_command(0, "shift mine.toml")
            .stdout
            .lines()
            .any(|line| line.starts_with("| lab") && line.ends_with("0.001 |"))
    );
    for figure in ["tsne-domains", "tsne-classes", "characteristic", "norms", "projections"] {
        assert!(
            on_tables
                .read(&format!("reports/mine/default/shift/figures/{figure}.svg"))
                .contains("<svg")
        );
    }
    let project = TestProject::with_images(r#"{ name = "cfl" }"#);
    let untrained = project.run_command(0, "shift mine.toml").stdout;
    assert!(untrained.lines().filter(|line| line.starts_with('|')).count() == 5);
    assert!(!project.path("results").exists());
    let command = format!("shift mine.toml --run {}", project.run_bench("")[0]["run_id"]);
    let cached = project.run_command(0, &command);
    project.run_command(0, "clean models");
    let again = project.run_command(0, &command);
    assert!(cached.stdout == again.stdout);
    assert!(cached.stdout.contains("c (target)"));
    assert!(!cached.stderr.contains("again"));
    assert!(again.stderr.contains("training the run again"));
}
