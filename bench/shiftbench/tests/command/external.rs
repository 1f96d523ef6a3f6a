//! Methods that are other programs.

use std::{
    fs,
    time::{Duration, Instant},
};

use shiftbench_data::list_files;

use crate::{
    project::{CommandOutput, TestProject, get_column, get_reference_python_path},
    table_project::create_table_project,
};

/// Predicts the first class, and keeps a copy of all that it was given.
const RECORDING_SCRIPT: &str = r#"
job=$(dirname "$1")
rm -rf seen; cp -r "$job" seen; sed -i "s|$job||g" seen/*.csv seen/job.json
ls -l --time-style=+ "$job/target" | sed 1d > seen/listing
sed '1d; s/.*/0/' "$job/target.csv" > "$job/predictions.csv"
"#;

fn format_shell_method(label: &str, script: &str) -> String {
    format!(
        r#"{{ name = "{label}", timeout = 3, files = [], command = ["/bin/sh", "-c", '''export PATH=/usr/bin:/bin; job=${{1%/*}}; {script}''', "sh"] }}"#
    )
}

#[test]
fn external_program_receives_no_target_labels_and_reruns_after_edit() {
    let project = TestProject::with_images(
        r#"{ name = "erm" }, { name = "spy", command = ["/bin/sh", "spy.sh"], settings.depth = 3 }"#,
    );
    project.write("spy.sh", &format!("export PATH=/usr/bin:/bin{RECORDING_SCRIPT}"));
    let read_received_files = || {
        let files = list_files(&project.path("seen")).unwrap();
        Vec::from_iter(
            files
                .into_iter()
                .map(|file| (fs::read(project.path("seen").join(&file)).unwrap(), file)),
        )
    };
    let output = project.run_command(0, "bench mine.toml --set seeds=[0,1,2] --jobs 1");
    assert_eq!(
        get_column(&project.read_runs("mine/default", "source-validation"), "accuracy")[1],
        "50.0"
    );
    assert!(
        output.stdout.lines().any(|line| line.starts_with("| spy")
            && line.contains("| erm")
            && line.contains(" to ")),
        "{}",
        output.stdout
    );
    assert!(project.read("seen/job.json").contains("\"depth\": 3"));
    assert!(project.read("seen/source-1-validation.csv").lines().count() == 5);

    let before = read_received_files();
    project.swap_labels(&[0, 3, 4]);
    project.run_bench("--set seeds=[2]");
    assert!(before.len() > 60);
    assert!(before == read_received_files());

    assert!(project.run_command(0, "bench mine.toml --set seeds=[2]").stderr.contains("2 reused"));
    project.write("imported.sh", "");
    assert!(project.run_command(0, "bench mine.toml --set seeds=[2]").stderr.contains("1 reused"));
    assert!(
        list_files(&project.path("cache")).unwrap().iter().all(|file| !file.starts_with("job-"))
    );
}

#[test]
fn reports_timeout_crash_and_invalid_output() {
    let cases = [
        (
            "hangs",
            "(sleep 5; touch survivor) & echo waiting; sleep 100",
            "hung: the command was stopped at its `timeout` of 3 seconds: waiting",
        ),
        (
            "crashes",
            "echo no /my/secret/module >&2; exit 7",
            "crashed: the command ended with exit status: 7: no module",
        ),
        (
            "short",
            r#"echo 1 > "$job/predictions.csv""#,
            "predictions.csv has 1 predictions for 45 samples",
        ),
        (
            "strange",
            r#"printf '1\n3\n' > "$job/predictions.csv""#,
            "line 2: expected a class from 0 to 2",
        ),
        ("silent", "true", "the command wrote no predictions.csv"),
        ("sound", r#"sed '1d; s/.*/0.2,0.7,0.1/' "$job/target.csv" > "$job/predictions.csv""#, ""),
    ];
    let rows = cases.map(|(label, script, _)| format_shell_method(label, script)).join(", ");
    let project =
        create_table_project(&format!(r#"{rows}, {{ name = "absent", command = ["./absent"] }}"#));
    let start = Instant::now();
    project.run_command(1, "bench mine.toml --only seed=0,task=lab->field");
    let lines = project.read_runs("mine/default", "last");
    for (line, cause) in
        lines.iter().zip(cases.map(|case| case.2).into_iter().chain(["cannot start `./absent`"]))
    {
        assert!(line["cause"].contains(cause), "{line:?}");
        assert!((line["status"] == "ok") == cause.is_empty(), "{line:?}");
    }
    assert!(lines.len() == 7);
    assert!(project.read_record(&lines[5])["checkpoints"][0]["label_free"]["entropy"].is_number());
    std::thread::sleep(Duration::from_secs(7).saturating_sub(start.elapsed()));
    assert!(!project.path("survivor").exists());
}

#[test]
#[ignore = "needs PyTorch: cargo xtask test --full"]
fn pytorch_example_is_compared_with_erm() {
    let project = TestProject::create_empty();
    let mut command = project.create_command_with_user_data("bench");
    command.env("PYTHONPATH", get_reference_python_path());
    CommandOutput::assert_exit_code(
        0,
        command
            .arg(fs::canonicalize("../../examples/pytorch/suite.toml").unwrap())
            .output()
            .unwrap(),
    );
    let verdicts = project.read("reports/pytorch-example/default/tables/comparisons.csv");
    let verdict = verdicts.lines().find(|line| line.starts_with("small-cnn,erm,")).unwrap();
    assert!(["better", "worse", "noise"].iter().any(|word| verdict.ends_with(word)), "{verdict}");
}
