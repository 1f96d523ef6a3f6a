//! `import domainbed`.

use std::{env, fs};

use serde_json::json;

use crate::project::{CommandOutput, TestProject};

/// The cells of the tables by source validation, the oracle and domain validation, to one decimal.
fn read_task_means(project: &TestProject, profile: &str) -> [Vec<String>; 3] {
    ["source-validation", "oracle", "domain-validation"].map(|criterion| {
        let text = project.read(&format!("reports/domainbed/{profile}/tables/{criterion}.csv"));
        let cells = text.lines().skip(1).map(|line| Vec::from_iter(line.split(',')));
        let tasks = cells.filter(|cells| !["average", "worst"].contains(&cells[1]));
        tasks.map(|cells| format!("{} {:.1}", cells[1], cells[2].parse::<f64>().unwrap())).collect()
    })
}

#[test]
fn criteria_select_as_domainbed_does() {
    let project = TestProject::create_empty();
    // Indexed by hyperparameter seed and step: the held-out accuracy of the sources and of the target,
    // and the accuracy on a source that is left out.
    let scores = [
        [[0.9, 0.99, 0.1], [0.5, 0.2, 0.2], [0.5, 0.3, 0.1]],
        [[0.5, 0.1, 0.1], [0.6, 0.1, 0.8], [0.5, 0.4, 0.3]],
    ];
    for (hparams_seed, steps) in scores.iter().enumerate() {
        for left_out in [&[0][..], &[0, 1], &[0, 2]] {
            let line = |(step, [sources, target, other]): (usize, &[f64; 3])| {
                let args = json!({ "dataset": "Mine", "algorithm": "ERM", "test_envs": left_out, "trial_seed": 0, "hparams_seed": hparams_seed });
                let inner = if left_out.len() == 2 { *other } else { 1.0 };
                let line = json!({
                    "args": args, "hparams": { "lr": hparams_seed }, "step": step, "loss": "?",
                    "env0_in_acc": (50 + 10 * hparams_seed + step) as f64 / 100.0, "env0_out_acc": target,
                    "env1_in_acc": inner, "env1_out_acc": sources, "env2_in_acc": inner, "env2_out_acc": sources,
                });
                line.to_string().replace("\"?\"", " NaN") + "\r\n"
            };
            let directory = format!("sweep/{hparams_seed}-{left_out:?}");
            fs::create_dir_all(project.path(&directory)).unwrap();
            project.write(
                &format!("{directory}/results.jsonl"),
                &(steps.iter().enumerate().map(line).collect::<String>() + "{\"args\": {"),
            );
        }
    }
    let output = project.run_command(0, "import domainbed sweep");
    assert!(output.stderr.contains("is truncated"));
    assert!(output.stderr.contains("6 of them are not marked as done"));
    assert_eq!(read_task_means(&project, "Mine"), [["env0 50.0"], ["env0 62.0"], ["env0 61.0"]]);
    assert!(project.run_command(0, "report domainbed").stdout == output.stdout);
    assert!(!output.stdout.contains('†'));
    project.write("sweep/0-[0]/results.jsonl", "{}\n");
    assert!(
        project
            .run_command(2, "import domainbed sweep")
            .stderr
            .contains("results.jsonl:1 is not a DomainBed log line")
    );
}

#[test]
#[ignore = "needs DomainBed's test sweep: cargo xtask test --full"]
fn reproduces_domainbed_test_sweep() {
    let sweep = env::var_os("SHIFTBENCH_DOMAINBED_SWEEP")
        .expect("it names DomainBed's directory domainbed/misc/test_sweep_data");
    let project = TestProject::create_empty();
    CommandOutput::assert_exit_code(
        0,
        project.create_command("import domainbed").arg(sweep).output().unwrap(),
    );
    let published = [
        ["C 98.0", "L 64.2", "S 74.1", "V 77.1"],
        ["C 96.9", "L 65.9", "S 71.6", "V 76.9"],
        ["C 96.9", "L 64.4", "S 70.5", "V 76.7"],
    ];
    assert_eq!(read_task_means(&project, "VLCS"), published);
}
