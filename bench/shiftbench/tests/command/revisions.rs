//! Component revisions, golden runs, the method catalog, and records of earlier releases.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;
use shiftbench_config::{Architecture, generate_method_catalog};
use shiftbench_core::{list_component_revisions, write_atomically};
use shiftbench_data::list_files;
use shiftbench_deep::create_deep_registry;
use shiftbench_engine::{GoldenDigests, get_covered_component};
use shiftbench_shallow::create_shallow_registry;

use crate::{
    project::{CommandOutput, TestProject, edit_json, get_column},
    table_project::create_table_project,
};

#[test]
fn method_catalog_matches_registry() {
    let expected = generate_method_catalog(&create_deep_registry().list_schemas());
    assert!(
        include_str!("../../../config/deep_methods.json") == expected,
        "run `cargo xtask catalog`"
    );
}

#[test]
fn every_method_and_backbone_has_a_component() {
    let methods =
        [create_deep_registry().list_schemas(), create_shallow_registry().list_schemas()].concat();
    let method_components = methods.iter().map(|method| format!("method/{}", method.name));
    let schema = schemars::schema_for!(Architecture).to_value().to_string();
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let mut backbone_components = Vec::new();
    for variant in schema["oneOf"].as_array().unwrap() {
        let names = variant["enum"].as_array().into_iter().flatten().chain(variant.get("const"));
        backbone_components
            .extend(names.map(|name| format!("backbone/{}", name.as_str().unwrap())));
    }
    assert!(backbone_components.len() >= 3, "{schema}");
    for component in method_components.chain(backbone_components) {
        assert!(
            list_component_revisions().contains_key(&component),
            "add `{component}` to revisions.toml"
        );
    }
}

#[test]
fn raised_revisions_have_reasons() {
    for (component, entry) in list_component_revisions() {
        assert!(entry.revision >= 1, "{component}");
        assert!(
            entry.revision == 1 || entry.reason.is_some(),
            "give `{component}` a reason in revisions.toml"
        );
    }
}

#[test]
fn golden_runs_cover_every_component_and_name_a_changed_one() {
    let project = TestProject::create_empty();
    project.write("digests.json", "{}");
    project.run_command(0, "golden --device cpu --digests digests.json --bless");
    let digests = GoldenDigests::read(&project.path("digests.json")).unwrap();
    let covered: BTreeSet<&str> =
        digests.iter().map(|(_, label, _)| get_covered_component(label)).collect();
    // `kernels/cuda` has the same cases as `kernels/cpu`, which run when the device is a GPU.
    let components = list_component_revisions().keys().map(String::as_str);
    assert_eq!(covered, components.filter(|component| *component != "kernels/cuda").collect());

    edit_json(&project, "digests.json", |json| corrupt_golden_outputs(json, "method/vrex"));
    let output = project.run_command(1, "golden --device cpu --digests digests.json --bless");
    assert!(output.stdout.contains("without a new revision: method/vrex\n"), "{}", output.stdout);
}

#[test]
fn modified_component_is_keyed_by_the_executable() {
    let project = create_table_project(r#"{ name = "nn" }, { name = "gfk", dim = 5 }"#);
    fs::remove_file(project.path("cache/golden")).unwrap();
    let run_bench = || {
        // The variable makes this a platform without committed digests.
        let output =
            project.create_command("bench mine.toml").env("MKL_CBWR", "AUTO").output().unwrap();
        CommandOutput::assert_exit_code(0, output).stderr
    };
    assert!(run_bench().contains("0 reused, 4 to run"));

    // Emulate a rebuild whose `gfk` gives other results than the first build did.
    for file in list_files(&project.path("cache/golden")).unwrap() {
        let path = format!("cache/golden/{}", file.display());
        if project.read(&path).contains("\"outputs\"") {
            edit_json(&project, &path, |json| corrupt_golden_outputs(json, "method/gfk"));
        } else {
            fs::remove_file(project.path(&path)).unwrap();
        }
    }
    let stderr = run_bench();
    assert!(stderr.contains("the golden runs of `method/gfk` differ"), "{stderr}");
    assert!(stderr.contains("2 reused, 2 to run"), "{stderr}");
}

/// The files in `released-8f1b0de` were written by that commit, and never change.
#[test]
fn released_records_report_verify_and_export() {
    let project = TestProject::create_empty();
    let fixture = Path::new("tests/released-8f1b0de");
    for file in list_files(fixture).unwrap() {
        write_atomically(&project.path("").join(&file), fs::read(fixture.join(&file)).unwrap())
            .unwrap();
    }
    assert!(project.run_command(0, "report example").stdout.contains('†'));
    let runs = project.read_runs("example/default", "last");
    assert_eq!(get_column(&runs, "method"), ["nn", "erm"]);
    assert!(
        project.run_command(0, "verify example.toml").stdout.ends_with("2 of 2 runs verified\n")
    );
    for run in &runs {
        project.run_command(0, &format!("export {} --output model.safetensors", run["run_id"]));
        let predictions =
            project.run_command(0, "predict model.safetensors b.csv --ignore label").stdout;
        assert_eq!(predictions.lines().count(), project.read("b.csv").lines().count());
    }
}

fn corrupt_golden_outputs(digests: &mut Value, component: &str) {
    for cases in digests.as_object_mut().unwrap().values_mut() {
        for (label, result) in cases.as_object_mut().unwrap() {
            if label.starts_with(component) {
                result["outputs"] = "0".into();
            }
        }
    }
}
