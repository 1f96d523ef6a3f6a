//! Tables and pages from synthetic records.

use std::fs;

use StoredRun::*;
use serde_json::json;
use shiftbench_analysis::{SuiteResults, select_checkpoint};
use shiftbench_config::SweepClaim;
use shiftbench_core::{Digest, SelectionCriterion};
use shiftbench_report::{ResultsTable, list_task_groups, write_report};
use shiftbench_store::{
    EvaluationResult, Manifest, ResultStore, RunOutcome, RunRecord, TargetScore,
};

fn create_checkpoint(step: usize, source_validation: &[f64], accuracy: f64) -> EvaluationResult {
    let target = TargetScore { accuracy: Some(accuracy), ..TargetScore::new(&[0], &[], &[0]) };
    EvaluationResult {
        step,
        source_validation: source_validation.into(),
        target,
        ..EvaluationResult::default()
    }
}

#[derive(Clone, Copy)]
enum StoredRun {
    Current(f64),
    OtherCode(f64),
    OtherPlatform(f64),
    Failed,
    Missing,
}

/// Two methods on two tasks, with three seeds each.
fn create_results(second: &str, runs: [[[StoredRun; 3]; 2]; 2]) -> SuiteResults {
    create_results_with_rows([("erm", ""), (second, "")], runs)
}

/// Creates results with a label and a variant for each row.
fn create_results_with_rows(
    rows: [(&str, &str); 2],
    runs: [[[StoredRun; 3]; 2]; 2],
) -> SuiteResults {
    let directory = tempfile::tempdir().unwrap();
    let store = ResultStore::new(directory.path());
    let mut planned = Vec::new();
    for (index, &stored_run) in runs.as_flattened().as_flattened().iter().enumerate() {
        let identity = Digest::hash_bytes([index as u8]);
        let record = |code: &str, threads: usize, accuracy: Option<f64>| -> RunRecord {
            let record = json!({
                "identity": identity, "code": Digest::hash_bytes(code), "settings": {}, "written_at": 0,
                "platform": { "device": "cpu", "instruction_set": "", "library": "", "threads": threads },
                "status": if accuracy.is_some() { "ok" } else { "failed" }, "cause": "diverged: <nan>", "repeats": true,
                "digest": identity, "weights_digest": identity, "train_seconds": 1, "predict_seconds": 1,
                "checkpoints": [create_checkpoint(1, &[(index / 6) as f64], accuracy.unwrap_or(0.0))],
            });
            serde_json::from_value(record).unwrap()
        };
        let stored = match stored_run {
            Current(accuracy) => {
                vec![record("new", 1, Some(accuracy)), record("old", 1, Some(0.0))]
            }
            OtherCode(accuracy) => vec![record("old", 1, Some(accuracy))],
            OtherPlatform(accuracy) => vec![record("new", 2, Some(accuracy))],
            Failed => vec![record("new", 1, None)],
            Missing => Vec::new(),
        };
        for record in stored.iter() {
            store.write_record(record).unwrap();
        }
        let run_id = record("new", 1, None).key.run_id();
        planned.push(json!({ "row": index / 6, "task": index / 3 % 2, "seed": index % 3, "identity": identity, "run_id": run_id }));
    }
    let description = rows[1].0;
    let rows = rows.map(|(label, variant)| json!({ "label": label, "variant": variant, "is_default": variant.is_empty(), "baseline": "erm", "methods": [] }));
    let manifest = json!({
        "suite": "pets", "description": description, "deterministic": false, "profile": "cpu", "overrides": [], "protocol": "generalization",
        "selection": "source-validation", "rows": rows, "tasks": ["a", "b"], "seeds": [0, 1, 2], "runs": planned,
    });
    SuiteResults::load(serde_json::from_value::<Manifest>(manifest).unwrap(), &store, &|record| {
        record.key.code == Digest::hash_bytes("new")
    })
    .unwrap()
}

const ERM: [[StoredRun; 3]; 2] =
    [[Current(60.0), Current(70.0), Current(80.0)], [Current(50.0), Current(50.0), Current(50.0)]];

/// The texts of a table's cells, its caption and notes, and which cells are bold.
struct TableText {
    rows: Vec<Vec<String>>,
    text: String,
    bold: Vec<String>,
}

fn format_table(results: &SuiteResults, criterion: SelectionCriterion) -> TableText {
    let table =
        ResultsTable::new(results, criterion, list_task_groups(&results.manifest).remove(0))
            .formatted;
    TableText {
        rows: table
            .rows
            .iter()
            .map(|row| row.iter().map(|entry| entry.text.clone()).collect())
            .collect(),
        text: [table.caption.clone(), table.notes.join("\n")].concat(),
        bold: table
            .rows
            .iter()
            .flatten()
            .filter(|entry| entry.bold)
            .map(|entry| entry.text.clone())
            .collect(),
    }
}

fn format_cfl_table(second: [[StoredRun; 3]; 2]) -> TableText {
    format_table(&create_results("cfl", [ERM, second]), SelectionCriterion::SourceValidation)
}

fn render_markdown(results: &SuiteResults) -> String {
    let reports = tempfile::tempdir().unwrap();
    fs::read_to_string(write_report(results, reports.path()).unwrap().directory.join("README.md"))
        .unwrap()
}

#[test]
fn each_criterion_selects_by_its_score() {
    let log = [
        create_checkpoint(1, &[90.0, 50.0], 70.0),
        create_checkpoint(2, &[80.0, 80.0], 40.0),
        create_checkpoint(3, &[70.0, 90.0], 60.0),
    ];
    let step = |criterion, log: &[EvaluationResult]| {
        select_checkpoint(criterion, log).map(|selected| selected.step)
    };
    assert_eq!(
        [
            SelectionCriterion::SourceValidation,
            SelectionCriterion::Last,
            SelectionCriterion::Oracle
        ]
        .map(|criterion| step(criterion, &log)),
        [Some(2), Some(3), Some(1)]
    );
    assert_eq!(
        step(SelectionCriterion::SourceValidation, &[create_checkpoint(1, &[], 70.0)]),
        None
    );
}

#[test]
fn cells_are_means_with_standard_errors_and_gains_are_paired() {
    let table = format_cfl_table([
        [Current(62.0), Current(72.0), Current(82.0)],
        [Current(50.0), Current(52.0), Current(54.0)],
    ]);
    // Deviations of 10 and 5 over √3; the gains by seed are 1, 2 and 3.
    assert_eq!(table.rows[0], ["erm", "70.0 ± 5.8", "50.0 ± 0.0", "60.0 ± 2.9", "50.0 ± 0.0", ""]);
    assert_eq!(
        table.rows[1],
        ["cfl", "72.0 ± 5.8", "52.0 ± 1.2", "62.0 ± 3.5", "52.0 ± 1.2", "+2.0 ± 0.6"]
    );
    for part in ["source-validation", "profile cpu", "3 seeds", "standard error"] {
        assert!(table.text.contains(part), "{}", table.text);
    }
    assert_eq!(table.bold, table.rows[1][1..5]);
}

#[test]
fn failed_run_invalidates_every_mean() {
    let table = format_cfl_table([
        [Current(90.0), Current(90.0), Current(90.0)],
        [Current(90.0), Failed, Current(90.0)],
    ]);
    assert_eq!(table.rows[1], ["cfl", "90.0 ± 0.0", "failed", "failed", "failed", "–"]);
}

#[test]
fn average_uses_only_seeds_with_every_task() {
    let table = format_cfl_table([
        [Current(60.0), Current(90.0), Missing],
        [Current(54.0), Missing, Missing],
    ]);
    assert_eq!(
        table.rows[1],
        ["cfl", "75.0 ± 15.0 (n=2)", "54.0 (n=1)", "57.0 (n=1)", "54.0 (n=1)", "+2.0 (n=1)"]
    );
    assert!(table.text.contains(
        "cfl on a (seed 2); cfl on b (seed 1, 2). To run them: shiftbench bench pets --profile cpu"
    ));
    let empty =
        format_table(&create_results("cfl", [[[Missing; 3]; 2]; 2]), SelectionCriterion::Last);
    assert_eq!(empty.rows[1], ["cfl", "–", "–", "–", "–", "–"]);
}

#[test]
fn records_of_other_code_or_platforms_are_marked() {
    let table = format_cfl_table([[OtherCode(60.0); 3], [OtherPlatform(50.0); 3]]);
    assert_eq!(table.rows[1][1..4], ["60.0 ± 0.0†", "50.0 ± 0.0‡", "55.0 ± 0.0†‡"]);
    assert!(table.text.contains("†: "));
    assert!(table.text.contains("‡: "));
}

#[test]
fn selects_sweep_point_per_task_and_seed_once_complete() {
    // The second point always has the better source validation.
    let point = [[Current(70.0); 3], [Current(40.0), Current(40.0), Missing]];
    let results = create_results_with_rows([("erm", ""), ("erm", "steps=9")], [ERM, point]);
    let table = format_table(&results, SelectionCriterion::SourceValidation);
    assert_eq!(table.rows[2][..3], ["erm (source-validation)", "70.0 ± 0.0", "40.0 ± 0.0 (n=2)"]);
    assert_eq!(table.rows[3][..3], ["erm (oracle)", "73.3 ± 3.3", "50.0 ± 0.0 (n=2)"]);
    assert!(
        render_markdown(&results)
            .contains("| erm (oracle) | a | 0 | steps=9 |\n| erm (oracle) | a | 1 | as written |")
    );
    assert!(!table.bold.contains(&"73.3 ± 3.3".into()));
    let titles: Vec<String> = format_table(&results, SelectionCriterion::Last)
        .rows
        .into_iter()
        .map(|row| row[0].clone())
        .collect();
    assert_eq!(titles, ["erm (default)", "erm steps=9", "erm (oracle)"]);
}

#[test]
fn escapes_user_text() {
    let reports = tempfile::tempdir().unwrap();
    let label = "=1|<script>\"x\"&";
    let directory = write_report(
        &create_results(label, [ERM, [[Current(1.0); 3], [Failed; 3]]]),
        reports.path(),
    )
    .unwrap()
    .directory;
    let read = |name: &str| fs::read_to_string(directory.join(name)).unwrap();
    for name in ["index.html", "README.md", "figures/accuracy.svg"] {
        assert!(read(name).contains("script"), "{name}");
        assert!(!read(name).contains("<script>"), "{name}");
        assert!(!read(name).contains("<nan>"), "{name}");
    }
    assert!(read("README.md").contains("| =1\\|\\<script"));
    for name in ["runs.csv", "tables/last.csv"] {
        assert!(read(name).contains("\"'=1|<script>\"\"x\"\"&\""), "{name}");
    }
}

#[test]
fn verdict_requires_three_paired_seeds_without_failure() {
    let verdict = |second| {
        let page = render_markdown(&create_results("cfl", [ERM, second]));
        page.lines()
            .find(|line| line.starts_with("| cfl | erm |"))
            .unwrap()
            .split(" | ")
            .last()
            .unwrap()
            .to_owned()
    };
    let add_gains = |gains: [f64; 3]| {
        [[60.0, 70.0, 80.0], [50.0; 3]]
            .map(|task| [0, 1, 2].map(|seed| Current(task[seed] + gains[seed])))
    };
    assert_eq!(verdict(add_gains([2.0, 2.2, 2.1])), "better |");
    assert_eq!(verdict(add_gains([-2.0, -2.2, -2.1])), "worse |");
    assert_eq!(verdict(add_gains([1.0, 2.0, 3.0])), "cannot be told from noise |");
    assert_eq!(verdict([[Current(90.0), Current(99.0), Missing]; 2]), "too few seeds to tell |");
    assert_eq!(verdict([[Current(90.0), Current(99.0), Failed]; 2]), "a run failed |");

    let mut other_split = create_results("cfl", [ERM, add_gains([2.0, 2.2, 2.1])]);
    for run in other_split.runs[6..].iter_mut() {
        run.record.config = json!({ "train": { "holdout": 0.5 } });
    }
    assert!(render_markdown(&other_split).contains("other splits, not compared"));
}

/// Both tasks have one target, of 100 samples; nine are gained and three lost in each.
#[test]
fn deterministic_methods_are_tested_over_distinct_target_samples() {
    let mut results = create_results("jda", [[[Current(0.0), Missing, Missing]; 2]; 2]);
    results.manifest.deterministic = true;
    for run in &mut results.runs {
        let is_correct = |sample| {
            usize::from(if run.planned.row == 0 { (9..12).contains(&sample) } else { sample < 9 })
        };
        let RunOutcome::Ok(output) = &mut run.record.outcome else { unreachable!() };
        output.checkpoints[0].target =
            TargetScore::new(&Vec::from_iter((0..100).map(is_correct)), &[], &[1; 100]);
    }
    assert!(
        render_markdown(&results).contains("| jda | erm | +6.00 | -0.80 to +12.80 | 0.083 |"),
        "{}",
        render_markdown(&results)
    );
}

#[test]
fn evaluates_sweep_claims() {
    let render_claim = |claim: SweepClaim, gains: [f64; 3]| {
        let second = [[60.0, 70.0, 80.0], [50.0; 3]]
            .map(|task| [0, 1, 2].map(|seed| Current(task[seed] + gains[seed])));
        let mut results =
            create_results_with_rows([("erm", "n=50"), ("erm", "n=100")], [ERM, second]);
        for row in results.manifest.rows.iter_mut() {
            row.claim = Some(claim);
        }
        render_markdown(&results)
    };
    assert!(render_claim(SweepClaim::FlatBeyond(50.0), [0.1, -0.1, 0.0]).contains("n = 50 held"));
    assert!(
        render_claim(SweepClaim::FlatBeyond(50.0), [2.0, 2.2, 2.1]).contains("n = 50 did not hold")
    );
    assert!(render_claim(SweepClaim::FlatBeyond(50.0), [3.0, -3.0, 0.0]).contains("too wide"));
    assert!(
        render_claim(SweepClaim::PeakNear(50.0), [2.0, 2.2, 2.1])
            .contains("another value is better")
    );
    assert!(
        render_claim(SweepClaim::PeakNear(50.0), [-2.0, -2.2, -2.1]).contains("was not borne out")
    );
}
