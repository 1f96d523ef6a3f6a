//! Parsing suites: the order of layers, strict keys, and what the identity includes.

use std::path::Path;

use anyhow::Result;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use shiftbench_config::{
    BackboneSource, DatasetConfig, DatasetLocation, DeepRunConfig, MethodConfig, MethodFamily,
    MethodSchema, MethodVariant, ResolvedDataConfig, RunFilter, SuiteConfig, SuiteFile,
    number::NonNegative,
};
use shiftbench_core::{Digest, RngStream, SelectionCriterion};

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Weighted {
    #[serde(default = "get_default_lambda")]
    lambda: NonNegative,
}

fn get_default_lambda() -> NonNegative {
    NonNegative(1.0)
}

const SUITE: &str = r#"name = "mine"
protocol = "generalization"
tasks = "leave-one-out"

[dataset]
root = "photos"

[train]
steps = 200

[[method]]
name = "erm"

[[method]]
name = "cfl"
label = "cfl+dann"
with = [{ name = "dann", lambda = 0.5 }]
train.learning_rate = 2e-4

[profile.smoke]
seeds = [0]
train.steps = 5
"#;

fn parse_suite(text: &str, profile: &str, overrides: &[&str]) -> Result<SuiteConfig> {
    let methods = ["erm", "cfl", "dann"].map(|name| {
        MethodSchema::from_type::<Weighted>(MethodFamily::Deep, name, "", &[], name == "erm")
    });
    let overrides: Vec<String> = overrides.iter().map(|&assignment| assignment.into()).collect();
    SuiteFile::parse(Path::new("here/mine.toml"), text, &overrides)?
        .resolve_profile(profile, &methods)
}

fn get_default_config(row: &MethodVariant) -> &MethodConfig {
    row.get_config("any task", 0).unwrap()
}

fn get_parse_error(from: &str, to: &str) -> String {
    assert!(SUITE.contains(from));
    parse_suite(&SUITE.replacen(from, to, 1), "default", &[]).unwrap_err().to_string()
}

#[test]
fn layers_apply_in_order_of_file_profile_set_method() {
    let steps = |profile, overrides| {
        parse_suite(SUITE, profile, overrides)
            .unwrap()
            .rows
            .iter()
            .map(|row| get_default_config(row).train.steps())
            .collect::<Vec<_>>()
    };
    assert_eq!(steps("default", &[]), [200, 200]);
    assert_eq!(steps("smoke", &[]), [5, 5]);
    assert_eq!(steps("smoke", &["method.cfl+dann.train.steps=9", "train.steps=7"]), [7, 9]);

    let suite = parse_suite(SUITE, "smoke", &[]).unwrap();
    assert_eq!((suite.seeds, suite.selection), (vec![0], SelectionCriterion::SourceValidation));
    assert_eq!(
        [0, 1].map(|row| get_default_config(&suite.rows[row]).train.learning_rate.0),
        [5e-5, 2e-4]
    );
    let terms: Vec<&str> =
        get_default_config(&suite.rows[1]).terms.iter().map(|term| term.name.as_str()).collect();
    assert_eq!((terms, suite.rows[1].baseline.as_str()), (vec!["cfl", "dann", "erm"], "erm"));
}

#[test]
fn file_paths_are_relative_to_suite_and_overrides_are_not() {
    let text = SUITE.replace("[train]", "[model]\nbackbone = \"w.safetensors\"\n[train]");
    let suite = parse_suite(&text, "default", &[]).unwrap();
    assert_eq!(
        suite.dataset,
        DatasetConfig::from_image_directory(DatasetLocation::Directory("here/photos".into()))
    );
    assert_eq!(
        get_default_config(&suite.rows[0]).model.backbone,
        BackboneSource::File("here/w.safetensors".into())
    );
    let typed =
        parse_suite(&text, "default", &["dataset.root=my photos", "model.backbone=v.safetensors"])
            .unwrap();
    assert_eq!(
        typed.dataset,
        DatasetConfig::from_image_directory(DatasetLocation::Directory("my photos".into()))
    );
    assert_eq!(
        get_default_config(&typed.rows[0]).model.backbone,
        BackboneSource::File("v.safetensors".into())
    );
}

#[test]
fn errors_name_file_line_and_nearest_key() {
    for (from, to, line, expected_message) in [
        ("steps = 200", "stpes = 200", 9, "did you mean `steps`"),
        ("steps = 200", "steps = \"many\"", 9, "expected a whole number from 1"),
        ("steps = 200", "steps = 0", 9, "expected a whole number from 1"),
        ("steps = 200", "steps = ", 9, ""),
        ("[train]", "[trian]", 8, "did you mean `train`"),
        (
            "tasks = \"leave-one-out\"",
            "tasks = \"leave_one_out\"",
            3,
            "did you mean `leave-one-out`",
        ),
        ("generalization", "generalisation", 2, "did you mean `generalization`"),
        ("name = \"cfl\"", "name = \"CFL\"", 15, "did you mean `cfl`"),
        ("label =", "lable =", 16, "did you mean `label`"),
        ("lambda = 0.5", "lamda = 0.5", 17, "did you mean `lambda`"),
        ("lambda = 0.5", "lambda = -1", 17, "expected a number of 0 or more"),
        ("lambda = 0.5", "lambda = nan", 17, "expected a number of 0 or more"),
        ("2e-4", "inf", 18, "expected a number above 0"),
        ("\"cfl+dann\"", "\"erm\"", 14, "two methods are called `erm`"),
        ("label = \"cfl+dann\"", "baseline = \"emr\"", 16, "did you mean `erm`"),
        ("name = \"dann\"", "name = \"cfl\"", 14, "lists `cfl` twice"),
        ("\"mine\"", "\"../mine\"", 1, "becomes a directory name"),
        ("label = \"cfl+dann\"", "sweep.lambda = [1, -1]", 16, "expected a number of 0 or more"),
        ("label = \"cfl+dann\"", "sweep.lamda = [1]", 16, "did you mean `lambda`"),
        ("label = \"cfl+dann\"", "sweep.lambda = 1", 16, "a list of values"),
        ("label = \"cfl+dann\"", "sweep.lambda = [1, 1.0]", 16, "lambda = 1 twice"),
        // These errors are in a profile that is not selected.
        ("train.steps = 5", "train.step = 5", 22, "did you mean `steps`"),
        ("seeds = [0]", "seeds = [0, 0]", 21, "different seeds"),
    ] {
        let message = get_parse_error(from, to);
        assert!(message.starts_with(&format!("here/mine.toml:{line}: ")), "{to}: {message}");
        assert!(message.contains(expected_message), "{to}: {message}");
    }
}

#[test]
fn rejects_invalid_override_or_profile() {
    for (overrides, expected_message) in [
        ("train.stpes=3", "did you mean `steps`"),
        ("train.steps=few", "whole number"),
        ("method.cfl.lambda=1", "did you mean `cfl+dann`"),
        ("train.steps", "KEY=VALUE"),
    ] {
        let message = parse_suite(SUITE, "default", &["seeds=[1]", overrides, "name=other"])
            .unwrap_err()
            .to_string();
        assert!(message.starts_with(&format!("--set {overrides}: ")), "{message}");
        assert!(message.contains(expected_message), "{message}");
    }
    assert!(
        parse_suite(SUITE, "smok", &[]).unwrap_err().to_string().contains("did you mean `smoke`")
    );
}

#[test]
fn spelling_order_and_explicit_defaults_preserve_config() {
    let hash = |text: &str| {
        let row = &parse_suite(text, "default", &[]).unwrap().rows[1];
        Digest::hash_json(&(&get_default_config(row).terms, &get_default_config(row).train))
    };
    let respelled = SUITE
        .replace(
            "steps = 200",
            "holdout = 0.20\nscore_every = 50\nweight_decay = -0.0\nsteps = 2_00",
        )
        .replace("name = \"cfl\"", "lambda = 5e-1\nname = \"dann\"")
        .replace(
            "{ name = \"dann\", lambda = 0.5 }",
            "{ name = \"erm\" }, { lambda = 1, name = \"cfl\" }",
        )
        .replace("2e-4", "0.0002")
        .replace('\n', "\r\n");
    assert_eq!(hash(&format!("\u{feff}{respelled}")), hash(SUITE));
    assert_ne!(hash(&SUITE.replace("0.5", "0.51")), hash(SUITE));
}

#[test]
fn corrupt_suites_parse_or_fail_with_location() {
    for case in 0..400 {
        let mut rng = RngStream::Method.create_rng(case, 0, "");
        let mut lines: Vec<String> = SUITE.lines().map(String::from).collect();
        let [a, b] = [(); 2].map(|()| rng.random_range(0..lines.len()));
        let values = ["3", "[]", "{}", "\"é\"", "[[1]]", "-1.5", "[{}]", "1979-05-27"];
        match lines[a].split_once('=') {
            Some((key, _)) if case % 2 == 0 => {
                lines[a] = format!("{key}= {}", values[b % values.len()])
            }
            _ => lines.swap(a, b),
        }
        if let Err(error) = parse_suite(&lines.join("\n"), "default", &[]) {
            assert!(error.to_string().starts_with("here/mine.toml:"), "case {case}: {error}");
        }
    }
}

#[test]
fn unlabeled_domain_is_never_a_source_and_task_count_is_limited() {
    let tasks = |kind: &str, domains: &[&str]| {
        parse_suite(SUITE, "default", &[&format!("tasks={kind}")])?.create_tasks(domains, &[1])
    };
    let list_task_domains = |kind| {
        Vec::from_iter(
            tasks(kind, &["a", "b", "c"])
                .unwrap()
                .into_iter()
                .map(|task| (task.sources, task.target.unwrap())),
        )
    };
    assert_eq!(list_task_domains("leave-one-out"), [(vec![2], 0), (vec![0, 2], 1), (vec![0], 2)]);
    assert_eq!(
        list_task_domains("pairs"),
        [(vec![0], 1), (vec![0], 2), (vec![2], 0), (vec![2], 1)]
    );
    assert_eq!(list_task_domains("all"), [(vec![0, 2], 1)]);
    assert!(
        tasks("pairs", &["a"; 100_000]).unwrap_err().to_string().contains("limit of 1000 tasks")
    );
}

#[test]
fn accepts_byte_order_mark_and_crlf() {
    let windows_text = format!("\u{feff}{}", SUITE.replace('\n', " \r\n"));
    assert_eq!(
        parse_suite(&windows_text, "default", &[]).unwrap().rows,
        parse_suite(SUITE, "default", &[]).unwrap().rows
    );
}

#[test]
fn tasks_and_filter_select_runs() {
    let names = |tasks: &str| {
        let tasks = parse_suite(SUITE, "default", &[&format!("tasks={tasks}")])?
            .create_tasks(&["a", "b", "c"], &[])?;
        anyhow::Ok(tasks.into_iter().map(|task| task.name).collect::<Vec<_>>())
    };
    assert_eq!(names("leave-one-out").unwrap(), ["a", "b", "c"]);
    assert_eq!(names("pairs").unwrap(), ["a->b", "a->c", "b->a", "b->c", "c->a", "c->b"]);
    assert_eq!(names(r#"[{ sources = ["c", "a"], target = "b" }]"#).unwrap(), ["a+c->b"]);
    assert!(names(r#"[{ sources = ["a"], target = "a" }]"#).is_err());
    assert!(names(r#"[{ sources = ["a"], target = "d" }]"#).is_err());

    let suite = parse_suite(SUITE, "default", &[]).unwrap();
    let filter = RunFilter::parse(&["method=erm,seed=1".into(), "task=b".into()], &suite).unwrap();
    let runs = [(0, "a", 1), (0, "a", 0), (1, "b", 2), (1, "a", 1)];
    assert_eq!(
        runs.map(|(row, task, seed)| filter.matches_run(&suite.rows[row], task, seed)),
        [true, false, true, false]
    );
    for bad in ["seed=9", "method=cfl", "tsk=a", "seed=0,1", "seed=0,seed=1"] {
        assert!(RunFilter::parse(&[bad.into()], &suite).is_err(), "{bad}");
    }
}

#[test]
fn sweep_expands_to_grid_with_per_task_overrides() {
    let rows = |keys: &str| {
        parse_suite(&SUITE.replace("train.learning_rate = 2e-4", keys), "default", &[])
            .unwrap()
            .rows
            .split_off(1)
    };
    let variants = |rows: &[MethodVariant]| {
        rows.iter()
            .map(|row| format!("{}{}", row.variant, if row.is_default { "*" } else { "" }))
            .collect::<Vec<_>>()
    };
    assert_eq!(variants(&rows("sweep.lambda = [2, 1]")), ["lambda=2", "lambda=1*"]);

    let grid = rows("sweep = { with.dann.lambda = [3, 4], train.steps = [7] }");
    assert_eq!(
        variants(&grid),
        ["*", "with.dann.lambda=3 train.steps=7", "with.dann.lambda=4 train.steps=7"]
    );
    assert!(get_default_config(&grid[2]).terms[1].hyperparameters["lambda"] == 4.0);
    assert!(get_default_config(&grid[2]).train.steps() == 7);

    let per_task_rows =
        rows("sweep.lambda = [1, 2]\nper_task.b = { lambda = 5, sweep.lambda = [2, 3] }");
    let lambdas = |task| {
        per_task_rows
            .iter()
            .map(|row| row.get_config(task, 0)?.terms[0].hyperparameters["lambda"].as_f64())
            .collect::<Vec<_>>()
    };
    assert_eq!(lambdas("a"), [Some(1.0), Some(1.0), Some(2.0), None]);
    assert_eq!(lambdas("b"), [Some(5.0), None, Some(2.0), Some(3.0)]);
}

#[test]
fn recipes_apply_in_order_below_suite_tables() {
    let recipes = "[recipe.a.train]\nsteps = 1\nmomentum = 0.1\nweight_decay = 1\nlearning_rate = 1\n\
                   [recipe.b.train]\nmomentum = 0.2\n[train]";
    let text = SUITE.replace("[train]", recipes).replace("label =", "recipe = ['a', 'b']\nlabel =");
    let suite = parse_suite(&text, "default", &[]).unwrap();
    let [default_train, train] = [0, 1].map(|row| &get_default_config(&suite.rows[row]).train);
    assert_eq!(
        (train.steps(), train.momentum.0, train.weight_decay.0, train.learning_rate.0),
        (200, 0.2, 1.0, 2e-4)
    );
    assert_eq!(default_train.momentum.0, 0.9);
    for (overrides, expected_message) in
        [("method.erm.recipe=aa", "did you mean `a`"), ("recipe.c.trian.steps=1", "`train`")]
    {
        assert!(
            parse_suite(&text, "default", &[overrides])
                .unwrap_err()
                .to_string()
                .contains(expected_message)
        );
    }
}

#[test]
fn resolves_epochs_and_ignores_backbone_keys_on_frozen_features() {
    let config = |overrides: &[&str]| {
        let suite = parse_suite(SUITE, "default", overrides).unwrap();
        DeepRunConfig::new(
            suite.protocol,
            get_default_config(&suite.rows[0]),
            None,
            ResolvedDataConfig::default(),
            100,
            0,
        )
    };
    // 100 samples are four batches of 32.
    assert_eq!(config(&["train.steps=50 epochs"]), config(&[]));
    assert_eq!(config(&["train.augment.jitter=0.1", "train.backbone_rate=3"]), config(&[]));
    let train = config(&["train.schedule=inverse", "train.slowdown=30"]).train;
    assert_eq!([0, 100].map(|step| train.compute_learning_rate(step)), [5e-5, 5e-5 / 8.0]);
}
