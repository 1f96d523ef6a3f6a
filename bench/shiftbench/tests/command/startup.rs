//! What `shiftbench` does without `shiftbench-torch`, and the verbosity flags.

use std::{fs, process::Command};

use serde_json::json;

use crate::{project::CommandOutput, table_project::create_table_project};

#[test]
fn main_executable_does_not_link_libtorch() {
    let links_libtorch = |executable: &str| {
        let output = Command::new(executable).env("LD_TRACE_LOADED_OBJECTS", "1").output().unwrap();
        String::from_utf8(output.stdout).unwrap().contains("libtorch")
    };
    assert!(!links_libtorch(env!("CARGO_BIN_EXE_shiftbench")));
    assert!(links_libtorch(env!("CARGO_BIN_EXE_shiftbench-torch")));
}

#[test]
fn shallow_commands_work_without_torch_executable() {
    let project = create_table_project(r#"{ name = "nn" }, { name = "tca", dim = 3 }"#);
    // The executable looks for `shiftbench-torch` in the directory of this link.
    let bin_directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let executable = bin_directory.path().join("shiftbench");
    fs::hard_link(env!("CARGO_BIN_EXE_shiftbench"), &executable).unwrap();
    let run_alone = |exit_code: i32, arguments: &str| {
        let mut command = Command::new(&executable);
        command
            .env_clear()
            .env("SHIFTBENCH_CACHE", project.path("cache"))
            .current_dir(project.path(""));
        CommandOutput::assert_exit_code(
            exit_code,
            command.args(arguments.split(' ')).output().unwrap(),
        )
    };
    fs::create_dir(project.path("sweep")).unwrap();
    let arguments = json!({ "dataset": "D", "algorithm": "ERM", "test_envs": [0], "trial_seed": 0, "hparams_seed": 0 });
    let log_line = json!({ "args": arguments, "step": 0, "env0_in_acc": 0.5, "env0_out_acc": 0.5, "env1_in_acc": 1, "env1_out_acc": 1 });
    project.write("sweep/results.jsonl", &log_line.to_string());

    for arguments in [
        "list",
        "schema",
        "init lab.csv",
        "bench mine.toml",
        "report mine",
        "verify mine.toml",
        "shift mine.toml",
        "import domainbed sweep",
    ] {
        assert!(!run_alone(0, arguments).stdout.is_empty(), "{arguments}");
    }
    run_alone(
        0,
        &format!(
            "export {} -o model.safetensors",
            project.read_runs("mine/default", "last")[0]["run_id"]
        ),
    );
    assert_eq!(run_alone(0, "predict model.safetensors field.csv").stdout.lines().count(), 46);
    assert!(run_alone(2, "bench quickstart").stderr.contains("needs shiftbench-torch"));
}

#[test]
fn both_executables_agree_on_methods_and_run_ids() {
    let project = create_table_project(r#"{ name = "nn" }"#);
    for arguments in ["list", "schema", "bench mine.toml --dry-run"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shiftbench-torch"));
        command
            .env_clear()
            .env("SHIFTBENCH_CACHE", project.path("cache"))
            .current_dir(project.path(""));
        let output = CommandOutput::assert_exit_code(
            0,
            command.args(arguments.split(' ')).output().unwrap(),
        );
        assert_eq!(output.stdout, project.run_command(0, arguments).stdout, "{arguments}");
    }
}

#[test]
fn verbosity_flags_change_only_standard_error() {
    let project = create_table_project(r#"{ name = "nn" }"#);
    let [quiet, normal, verbose] = ["-q", "", "-v"]
        .map(|flag| project.run_command(0, &format!("bench mine.toml --fresh {flag}")));
    assert_eq!(quiet.stderr, "");
    assert!(normal.stderr.contains("2 runs: 0 reused"));
    assert!(!normal.stderr.contains("debug: "));
    assert!(verbose.stderr.contains("debug: starting run"));
    assert_eq!(quiet.stdout, normal.stdout);
    assert_eq!(verbose.stdout, normal.stdout);
    assert!(project.run_command(2, "-q bench missing.toml").stderr.starts_with("error: "));
}
