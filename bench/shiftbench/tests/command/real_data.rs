//! The built-in suites on their real data.

use std::{env, fs};

use anyhow::Result;
use shiftbench_config::Architecture;
use shiftbench_core::SilentProgress;
use shiftbench_data::{DataStorage, PretrainedWeights};

use crate::project::{CommandOutput, CsvRow, TestProject};

fn run_builtin_suite(flags: &str) -> TestProject {
    let project = TestProject::create_empty();
    CommandOutput::assert_exit_code(
        0,
        project.create_command_with_user_data(&format!("bench {flags}")).output().unwrap(),
    );
    project
}

/// Each row keeps its own head, optimiser and loss, on smaller images and batches.
#[test]
#[ignore = "needs PACS, Office-31 and pretrained weights: cargo xtask test --full"]
fn paper_profiles_run_for_a_few_steps() {
    let small = "--profile paper --set seeds=[0] --set train.steps=4 --set train.score_every=4 --set train.batch_size=4 --set model.image_size=64";
    for (suite, dataset, task, rows) in [
        ("office31", "office31", "webcam->dslr", 12),
        ("office31-partial", "office31", "webcam->dslr", 7),
        ("office31-multisource", "office31", "amazon+webcam->dslr:partial", 12),
        ("pacs", "pacs", "photo", 10),
        ("pacs-uda", "pacs", "photo", 5),
    ] {
        let project = run_builtin_suite(&format!(
            "{suite} {small} --set dataset.name={dataset}-sample --only task={task}"
        ));
        let lines = project.read_runs(&format!("{suite}/paper"), "last");
        assert_eq!(lines.iter().filter(|line| line["task"] == task).count(), rows, "{suite}");
        assert!(
            lines
                .iter()
                .all(|line| project.read_record(line)["settings"]["model"]["frozen_features"]
                    == false)
        );
    }
}

#[test]
#[ignore = "needs PACS and pretrained weights: cargo xtask test --full"]
fn paper_profile_matches_domainbed_recipe() {
    let project = run_builtin_suite(
        "pacs --profile paper --device cpu --only seed=0,task=photo,method=cfl --set dataset.name=pacs-sample --set train.steps=3",
    );
    let config = &project.read_record(&project.read_runs("pacs/paper", "last")[0])["settings"];
    let model = &config["model"];
    let train = &config["train"];
    assert!(model["architecture"] == "resnet50");
    assert!(model["image_size"] == 224);
    assert!(model["batch_norm"] == "frozen");
    assert!(train["optimiser"] == "adam");
    assert!(train["learning_rate"] == 5e-5);
    assert!(train["batch_size"] == 32);
}

/// `published.csv` holds each figure that an implementation of the papers' definitions must give.
#[test]
#[ignore = "needs Office-Caltech and the digits: cargo xtask test --full"]
fn shallow_suites_match_published_results_within_one_sample() {
    let mut reader = csv::Reader::from_reader(include_str!("published.csv").as_bytes());
    let published: Vec<CsvRow> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(published.len(), 8 * 12 + 7 * 2);
    let parse_cell = |line: &CsvRow, name: &str| line[name].parse::<f64>().unwrap();
    for cells in published.chunk_by(|a, b| a["suite"] == b["suite"]) {
        let suite = &cells[0]["suite"];
        let runs = run_builtin_suite(suite).read_runs(&format!("{suite}/default"), "last");
        for cell in cells {
            let run = runs
                .iter()
                .find(|run| run["method"] == cell["method"] && run["task"] == cell["task"])
                .unwrap();
            let samples = (parse_cell(run, "accuracy") - parse_cell(cell, "accuracy")) / 100.0
                * parse_cell(cell, "samples");
            assert!(samples.abs().round() <= 1.0, "{cell:?}: {}", run["accuracy"]);
        }
        if suite == "office-caltech" {
            let meda: f64 = runs
                .iter()
                .filter(|run| run["method"] == "meda")
                .map(|run| parse_cell(run, "accuracy") / 12.0)
                .sum();
            assert!((meda - 52.7).abs() < 1.0, "{meda}");
        }
    }
}

#[test]
#[ignore = "needs Office-Caltech and the digits: cargo xtask test --full"]
fn ablation_has_no_failed_run() {
    // Six single rows, 10 of μ, 6 of λ and the default dim on five tasks; then the dims.
    assert_eq!(
        run_builtin_suite("bdaitl-ablation").read_runs("bdaitl-ablation/default", "last").len(),
        23 * 5 + 10 * 3 + 8 * 2
    );
}

#[test]
#[ignore = "needs pretrained weights: cargo xtask test --full"]
fn diff_reports_changed_weights() {
    let storage =
        DataStorage::new(None, env::var_os("SHIFTBENCH_CACHE").map(Into::into), &SilentProgress)
            .unwrap();
    let path = PretrainedWeights::for_architecture(Architecture::Resnet18)
        .unwrap()
        .fetch_file(&storage, &PretrainedWeights::get_hub_url())
        .unwrap();
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let mut bytes = fs::read(path).unwrap();
    let [before, after] = [0, 1].map(|bit| {
        // The lowest bit of a float32 near the middle.
        let index = bytes.len() / 8 * 4;
        bytes[index] ^= bit;
        fs::write(project.path("own.safetensors"), &bytes).unwrap();
        project.run_bench("--set model.backbone=own.safetensors")[0]["run_id"].clone()
    });
    let text = project.run_command(0, &format!("diff {before} {after}")).stdout;
    assert!(text.contains("weights: model.weights: "), "{text}");
    assert!(!text.contains("setting:"), "{text}");
}
