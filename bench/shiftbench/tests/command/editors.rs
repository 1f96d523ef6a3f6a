//! Shell completions and the JSON Schema.

use std::{fs, process::Command};

use shiftbench_config::BUILTIN_SUITES;

use crate::{
    manual::pages::read_code_blocks,
    project::{CommandOutput, TestProject, get_reference_python_path},
};

#[test]
fn completions_and_help_cover_commands() {
    let project = TestProject::create_empty();
    project.write("complete.sh", &project.run_command(0, "completions bash").stdout);
    let script = "source complete.sh; COMP_WORDS=(shiftbench bench --sha); COMP_CWORD=2; _shiftbench shiftbench --sha bench; echo ${COMPREPLY[*]}";
    let output =
        Command::new("bash").current_dir(project.path("")).args(["-c", script]).output().unwrap();
    assert_eq!(CommandOutput::assert_exit_code(0, output).stdout, "--shard\n");
    for command_name in ["init", "bench", "export", "predict", "import", "check"] {
        assert!(
            project
                .run_command(0, &format!("{command_name} --help"))
                .stdout
                .contains(&format!("Examples:\n  shiftbench {command_name} "))
        );
    }
}

#[test]
#[ignore = "needs Python's jsonschema: cargo xtask test --full"]
fn schema_accepts_shipped_suites_and_rejects_typos() {
    let project = TestProject::with_images("");
    let built_in = BUILTIN_SUITES.iter().map(|(_, text)| text.to_string());
    let [images, features] = read_code_blocks("docs/suites.md");
    let pytorch = fs::read_to_string("../../examples/pytorch/suite.toml").unwrap();
    let valid_suites: Vec<String> = built_in
        .chain([images.clone(), features, pytorch, project.run_command(0, "init photos").stdout])
        .collect();
    let typos = [
        ("frequencies = 50", "frequences = 50"),
        ("steps = 200", "steps = -1"),
        ("\"resnet18\"", "\"resnet19\""),
        ("\"dann\"", "\"jda\""),
        ("root =", "rot ="),
    ];
    let all = valid_suites
        .iter()
        .cloned()
        .chain(typos.map(|(correct, wrong)| images.replace(correct, wrong)));
    let suites: Vec<toml::Table> = all.map(|text| text.parse().unwrap()).collect();
    project.write("suites.json", &serde_json::to_string(&suites).unwrap());
    project.write("schema.json", &project.run_command(0, "schema").stdout);
    let script = "import json, jsonschema
schema = json.load(open('schema.json'))
jsonschema.Draft7Validator.check_schema(schema)
for suite in json.load(open('suites.json')): print(jsonschema.Draft7Validator(schema).is_valid(suite))";
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", get_reference_python_path());
    let output = CommandOutput::assert_exit_code(
        0,
        python.current_dir(project.path("")).args(["-c", script]).output().unwrap(),
    );
    assert_eq!(output.stdout, "True\n".repeat(valid_suites.len()) + &"False\n".repeat(typos.len()));
}
