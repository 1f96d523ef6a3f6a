//! Unlabelled targets, `export` and `predict`.

use std::{fs, process::Command};

use anyhow::Result;
use serde_json::Value;

use crate::{
    project::{CommandOutput, CsvRow, TestProject, get_column, get_reference_python_path},
    table_project::{create_table_project, generate_table},
};

fn parse_csv(csv: &str) -> Vec<CsvRow> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn parse_column(lines: &[CsvRow], name: &str) -> Vec<f64> {
    get_column(lines, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

/// Exports each run, and expects `predict` on `input` to give what the run predicted.
fn assert_exports_match_runs(project: &TestProject, runs: &[CsvRow], input: &str) {
    for run in runs {
        project.run_command(0, &format!("export {} --output model.safetensors", run["run_id"]));
        let mut actual = parse_csv(
            &project.run_command(0, &format!("predict model.safetensors {input}")).stdout,
        );
        let mut recorded = parse_csv(
            &project.read(&format!("reports/mine/default/predictions/{}.csv", run["run_id"])),
        );
        for lines in [&mut recorded, &mut actual].into_iter() {
            lines.sort_by_key(|line| line["sample"].clone());
        }
        assert_eq!(get_column(&actual, "label"), get_column(&recorded, "label"), "{run:?}");
        let differences = parse_column(&actual, "confidence")
            .into_iter()
            .zip(parse_column(&recorded, "confidence"))
            .map(|(a, b)| (a - b).abs());
        assert!(differences.fold(0.0, f64::max) < 0.0015, "{run:?}");
    }
}

fn create_project_with_unlabeled_target(methods: &str) -> TestProject {
    let project = create_table_project(methods);
    let suite = project
        .read("mine.toml")
        .replace("\"field.csv\", labels = \"species\"", "\"field.csv\", ignore = [\"species\"]");
    project
        .write("mine.toml", &format!("seeds = [0]\ndataset.preprocess = [\"z-score\"]\n{suite}"));
    project
}

#[test]
fn unlabeled_target_gets_predictions_and_ranking_without_accuracy() {
    let methods = r#"{ name = "nn" }, { name = "jda", dim = 5 }, { name = "erm", train.steps = 30, train.learning_rate = 1e-2 }"#;
    let labeled = create_table_project(methods);
    let project = create_project_with_unlabeled_target(methods);
    let scored =
        labeled.run_bench("--only task=lab->field,seed=0 --set dataset.preprocess=['z-score']");
    let output = project.run_command(0, "bench mine.toml");
    let runs = project.read_runs("mine/default", "last");
    assert_eq!(get_column(&runs, "accuracy"), [""; 3]);
    assert!(!output.stdout.contains("target accuracy"), "{}", output.stdout);
    assert!(output.stdout.contains("office31 (cpu)"), "{}", output.stdout);
    for (run, scored) in runs.iter().zip(&scored) {
        // The ignored column is carried along as the id.
        let lines = parse_csv(
            &project.read(&format!("reports/mine/default/predictions/{}.csv", run["run_id"])),
        );
        let correct_count = lines.iter().filter(|line| line["id"] == line["label"]).count();
        assert_eq!(
            (100.0 * correct_count as f64 / 45.0, &run["digest"]),
            (scored["accuracy"].parse().unwrap(), &scored["digest"])
        );
    }
    let ranking = parse_csv(&project.read("reports/mine/default/tables/ranking-1.csv"));
    assert!(
        get_column(&ranking, "information-maximisation")
            .iter()
            .zip(1..)
            .all(|(cell, rank)| cell.ends_with(&format!("({rank})")))
    );
    let selected = parse_csv(&project.read("reports/mine/default/predictions.csv"));
    assert!(selected.len() == 45);
    assert!(selected[0]["run_id"] == ranking[0]["first run"]);
    assert!(
        project
            .run_command(2, "bench mine.toml --set tasks=[{sources=['field'],target='lab'}]")
            .stderr
            .contains("cannot be a source")
    );
}

#[test]
fn exported_table_models_match_their_runs() {
    let project = create_project_with_unlabeled_target(
        r#"{ name = "nn" }, { name = "pca", dim = 5 }, { name = "gfk", dim = 5 }, { name = "meda", dim = 5 },
        { name = "tca", dim = 5, kernel = "rbf" }, { name = "jda", dim = 5, kernel = "primal" }, { name = "bdaitl", dim = 5 },
        { name = "dann", train.steps = 20, model.batch_norm = "per-domain" }, { name = "safn", train.steps = 20, model.head = "afn" }"#,
    );
    assert_exports_match_runs(&project, &project.run_bench(""), "field.csv");

    // One row alone, with its columns in another order, takes the stored statistics.
    let all_predictions =
        parse_csv(&project.run_command(0, "predict model.safetensors field.csv").stdout);
    let reversed: Vec<String> = project
        .read("field.csv")
        .lines()
        .take(2)
        .map(|line| Vec::from_iter(line.rsplit(',')).join(";"))
        .collect();
    project.write("one.csv", &reversed.join("\r\n"));
    assert_eq!(
        parse_csv(&project.run_command(0, "predict model.safetensors one.csv").stdout),
        all_predictions[..1]
    );
    project.write("one.csv", "f0,f1\n1,2\n");
    assert!(
        project
            .run_command(2, "predict model.safetensors one.csv")
            .stderr
            .contains("unknown column `f2`")
    );

    let mut bytes = fs::read(project.path("model.safetensors")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(project.path("model.safetensors"), bytes).unwrap();
    assert!(
        project
            .run_command(2, "predict model.safetensors field.csv")
            .stderr
            .contains("tensor checksum mismatch")
    );
}

#[test]
fn exported_image_models_match_their_runs() {
    let project = TestProject::with_images(
        r#"{ name = "erm", train.swad = "second-half" }, { name = "aw-mspda", width = 8 }, { name = "tca", dim = 4, preprocess = ["z-score"] },
        { name = "cfl", model = { batch_norm = "training", adabn = true, head = "bottleneck" } }, { name = "mcc", model.frozen_features = true }"#,
    );
    for file in fs::read_dir(project.path("photos/c/cat")).unwrap().map(Result::unwrap) {
        fs::rename(file.path(), project.path("photos/c").join(file.file_name())).unwrap();
    }
    for class in ["cat", "dog"].iter() {
        fs::remove_dir_all(project.path("photos/c").join(class)).unwrap();
    }
    assert_exports_match_runs(
        &project,
        &project.run_bench("--set protocol=adaptation"),
        "photos/c",
    );
}

#[test]
fn exports_selected_checkpoint_from_cache_or_by_retraining() {
    let project = create_table_project(r#"{ name = "erm" }"#);
    project.run_command(0, "bench mine.toml --set seeds=[0] --set selection=source-validation --set train={steps=60,score_every=5,holdout=0.3,learning_rate=1e-2}");
    let run = &project.read_runs("mine/default", "source-validation")[0];
    assert!(run["step"] != "60");
    let export = |flags: &str| {
        let output = project.run_command(0, &format!("export {} {flags}", run["run_id"]));
        (
            fs::read(project.path(output.stdout.trim())).unwrap(),
            output.stderr.contains("training the run again"),
        )
    };
    let cached = export("");
    let last = export("--selection last");
    project.run_command(0, "clean models");
    let again = export("");
    assert!(cached.0 == again.0);
    assert!(cached.0 != last.0);
    assert_eq!([cached.1, last.1, again.1], [false, false, true]);

    let model = project.run_command(0, &format!("export {}", run["run_id"])).stdout;
    let lines = parse_csv(
        &project
            .run_command(0, &format!("predict {} field.csv --ignore species", model.trim()))
            .stdout,
    );
    let correct_count = lines.iter().filter(|line| line["id"] == line["label"]).count();
    assert_eq!(100.0 * correct_count as f64 / 45.0, run["accuracy"].parse::<f64>().unwrap());
}

#[test]
fn model_of_all_domains_scores_new_domain_as_shifted() {
    let project = create_table_project(
        r#"{ name = "erm", train = { steps = 60, learning_rate = 1e-2, holdout = 0.3 } }, { name = "jda", dim = 10 }"#,
    );
    project.write("far.csv", &generate_table(45, 5.0, |row| row % 3));
    let runs = project.run_bench("--set tasks=all --set seeds=[0]");
    assert!(runs.len() == 2);
    assert!(runs.iter().all(|run| run["task"] == "all" && run["accuracy"].is_empty()));
    for run in &runs {
        assert_eq!(
            project.read_record(run)["settings"]["data"]["sources"].as_array().unwrap().len(),
            2
        );
        project.run_command(0, &format!("export {} -o model.safetensors", run["run_id"]));
        let [lab, field, far] = ["lab", "field", "far"].map(|name| {
            parse_csv(
                &project
                    .run_command(
                        0,
                        &format!("predict model.safetensors {name}.csv --ignore species"),
                    )
                    .stdout,
            )
        });
        let mean = |lines: &[CsvRow], name: &str| {
            parse_column(lines, name).iter().sum::<f64>() / lines.len() as f64
        };
        assert!(lab.iter().chain(&field).filter(|line| line["id"] == line["label"]).count() > 90);
        assert!(mean(&lab, "shift_score") < 75.0, "{run:?}");
        assert!(mean(&far, "shift_score") > 90.0, "{run:?}");
        assert!(mean(&far, "confidence") < 1.0);
    }
}

/// The files in `model-1` never change.
#[test]
fn models_of_every_format_predict_as_they_did() {
    let project = TestProject::create_empty();
    let directory = fs::canonicalize("tests/model-1").unwrap();
    for (name, input) in [("head", "input.csv"), ("subspace", "input.csv"), ("images", "input.png")]
    {
        let mut command = project.create_command(&format!("predict {name}.safetensors {input}"));
        let actual = parse_csv(
            &CommandOutput::assert_exit_code(0, command.current_dir(&directory).output().unwrap())
                .stdout,
        );
        let expected =
            parse_csv(&fs::read_to_string(directory.join(format!("{name}.csv"))).unwrap());
        assert_eq!(get_column(&actual, "label"), get_column(&expected, "label"));
        for (key, tolerance) in [("confidence", 0.002), ("shift_score", 0.2)] {
            assert!(
                parse_column(&actual, key)
                    .iter()
                    .zip(parse_column(&expected, key))
                    .all(|(a, b)| (a - b).abs() < tolerance),
                "{name} {key}"
            );
        }
    }
}

#[test]
#[ignore = "needs PACS, pretrained weights and PyTorch: cargo xtask test --full"]
fn exported_resnet_matches_torchvision() {
    let project = TestProject::create_empty();
    let run = |arguments: &str| {
        CommandOutput::assert_exit_code(
            0,
            project.create_command_with_user_data(arguments).output().unwrap(),
        )
        .stdout
    };
    let data = run("data fetch pacs-sample");
    let photos = format!("{}/photo", data.rsplit_once(": ").unwrap().0);
    for head in ["linear", "bottleneck"] {
        run(&format!(
            "bench pacs --profile ci --only method=erm,task=photo --set model.precision=float32 --set model.head={head}"
        ));
        run(&format!(
            "export {} -o model.safetensors",
            project.read_runs("pacs/ci", "last")[0]["run_id"]
        ));
        let output = project
            .create_command_with_user_data("predict model.safetensors")
            .arg(&photos)
            .output()
            .unwrap();
        let actual = parse_csv(&CommandOutput::assert_exit_code(0, output).stdout);
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", get_reference_python_path());
        python
            .arg("../../examples/pytorch/load.py")
            .arg(project.path("model.safetensors"))
            .args(get_column(&actual, "sample"));
        let expected = CommandOutput::assert_exit_code(0, python.output().unwrap()).stdout;
        let expected: Vec<Value> =
            expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(actual.len() > 150);
        assert!(actual.len() == expected.len());
        // Pillow's decoding and resizing round differently, which can flip a near tie.
        let confidence = parse_column(&actual, "confidence");
        let differing =
            (0..actual.len()).filter(|&index| expected[index][0] != actual[index]["label"]);
        assert!(differing.count() <= actual.len() / 50);
        assert!(
            confidence
                .iter()
                .zip(&expected)
                .all(|(actual, expected)| (actual - expected[1].as_f64().unwrap()).abs() < 0.05)
        );
    }
}
