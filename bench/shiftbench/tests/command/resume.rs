//! Killed and interrupted commands, concurrent processes, and write failures.

use std::{
    fs,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use rand::RngExt;
use shiftbench_core::RngStream;

use crate::project::{CommandOutput, TestProject, get_column};

const METHODS: &str = r#"{ name = "erm" }, { name = "dann" }, { name = "cfl", train.swad = true }, { name = "safn", model.head = "afn", model.head_width = 32 }"#;
const LONG_RUN_FLAGS: &str = "--set protocol=adaptation --set model.batch_norm=training --set train.steps=200 --set train.score_every=30";

/// Starts `bench` in a new process group, which its workers join.
fn spawn_bench(project: &TestProject, flags: &str) -> Child {
    let mut command = project.create_command(&format!("bench mine.toml {flags}"));
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A negative `process` is its whole group.
fn send_signal(name: &str, process: i64) {
    assert!(
        Command::new("bash")
            .args(["-c", &format!("kill -{name} -- {process}")])
            .status()
            .unwrap()
            .success()
    );
}

/// The states of the unfinished runs.
fn read_saved_states(project: &TestProject) -> Vec<Vec<u8>> {
    let files = fs::read_dir(project.path("cache/resume"))
        .into_iter()
        .flatten()
        .map(|file| file.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "state"))
        .filter_map(|path| fs::read(path).ok())
        .collect()
}

fn read_global_step(state: &[u8]) -> usize {
    let text = String::from_utf8_lossy(&state[..state.len().min(1 << 18)]).into_owned();
    text.split("global_step\\\":")
        .nth(1)
        .unwrap()
        .split([',', '}'])
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Starts `bench`, and returns it with the step of the first new state at or after `min_step`.
fn run_until_saved(project: &TestProject, flags: &str, min_step: usize) -> (Child, usize) {
    let before = read_saved_states(project);
    let mut process = spawn_bench(project, &format!("{flags} --save-every 0"));
    loop {
        let new = read_saved_states(project).into_iter().find(|state| !before.contains(state));
        if let Some(global_step) =
            new.map(|state| read_global_step(&state)).filter(|&global_step| global_step >= min_step)
        {
            return (process, global_step);
        }
        assert!(process.try_wait().unwrap().is_none(), "the suite ended first");
        thread::sleep(Duration::from_millis(3));
    }
}

#[test]
fn repeated_kills_preserve_digests() {
    let project = TestProject::with_images(METHODS);
    let uninterrupted = project.run_bench(LONG_RUN_FLAGS);
    fs::remove_dir_all(project.path("results")).unwrap();
    let mut rng = RngStream::Method.create_rng(0, 0, "kills");
    for (kill, method) in ["erm", "dann", "cfl", "safn"].repeat(5).into_iter().enumerate() {
        let step = kill / 4 * 20 + rng.random_range(0..20);
        let (mut process, _) =
            run_until_saved(&project, &format!("{LONG_RUN_FLAGS} --only method={method}"), step);
        thread::sleep(Duration::from_micros(rng.random_range(0..10_000)));
        send_signal("KILL", -i64::from(process.id()));
        process.wait().unwrap();
    }
    assert_eq!(read_saved_states(&project).len(), 4);
    assert_eq!(
        get_column(&project.run_bench(LONG_RUN_FLAGS), "digest"),
        get_column(&uninterrupted, "digest")
    );
    assert!(read_saved_states(&project).is_empty());
}

#[test]
fn interrupt_saves_state_and_next_command_resumes() {
    let project = TestProject::with_images(r#"{ name = "aw-mspda", width = 8 }"#);
    let flags = format!("{LONG_RUN_FLAGS} --set train.steps=250");
    let uninterrupted = project.run_bench(&flags);
    let path = format!("cache/resume/{}.state", uninterrupted[0]["run_id"]);
    // A terminal signals the whole group, and a scheduler the parent alone.
    for (sign, corrupts_state) in [(-1, false), (1, true)] {
        fs::remove_dir_all(project.path("results")).unwrap();
        let mut global_step = 0;
        for min_step in [60, 0] {
            let (process, first_seen) = run_until_saved(&project, &flags, min_step);
            assert!(first_seen > global_step, "it started again");
            send_signal("INT", sign * i64::from(process.id()));
            assert!(
                CommandOutput::assert_exit_code(130, process.wait_with_output().unwrap())
                    .stderr
                    .contains("run the same command")
            );
            global_step = read_global_step(&read_saved_states(&project)[0]);
        }
        if corrupts_state {
            project.write(&path, "junk");
        }
        assert_eq!(
            project
                .run_command(0, &format!("bench mine.toml {flags}"))
                .stderr
                .contains(&format!("{path} is corrupt")),
            corrupts_state
        );
        assert_eq!(
            get_column(&project.read_runs("mine/default", "last"), "digest"),
            get_column(&uninterrupted, "digest")
        );
    }
}

#[test]
fn concurrent_processes_divide_runs_and_print_whole_table() {
    let project = TestProject::with_images(METHODS);
    let both = [(); 2].map(|()| spawn_bench(&project, &format!("{LONG_RUN_FLAGS} --jobs 1")));
    let output =
        both.map(|process| CommandOutput::assert_exit_code(0, process.wait_with_output().unwrap()));
    assert_eq!(
        output.iter().map(|output| output.stderr.matches("samples/s").count()).sum::<usize>(),
        4
    );
    assert!(output[0].stdout == output[1].stdout);
    assert!(!output[0].stdout.contains("Not run"));
    assert_eq!(fs::read_dir(project.path("results/runs")).unwrap().count(), 4);
}

#[test]
fn write_failure_is_reported_and_preserves_other_records() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    let before = project.run_bench("--only method=erm");
    // No file may grow past 2 KiB, as on a disk that is all but full.
    let script =
        "trap '' XFSZ; ulimit -f 2; exec \"$0\" bench mine.toml --save-every 0 --cache-dir cache";
    let output = Command::new("bash")
        .current_dir(project.path(""))
        .args(["-c", script, env!("CARGO_BIN_EXE_shiftbench")])
        .output();
    let message = CommandOutput::assert_exit_code(2, output.unwrap()).stderr;
    assert!(message.contains("cannot write results/runs/"), "{message}");
    assert!(message.contains("continues without saving"), "{message}");
    assert!(project.run_command(0, "bench mine.toml").stderr.contains("1 reused, 1 to run"));
    assert_eq!(project.read_runs("mine/default", "last")[0], before[0]);
}

#[test]
fn newer_record_is_reported_and_not_overwritten() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    let path = format!("results/runs/{}.json", project.run_bench("--only method=erm")[0]["run_id"]);
    project.write(&path, r#"{ "format": 99 }"#);
    assert!(
        project
            .run_command(1, "bench mine.toml --fresh")
            .stderr
            .contains(&format!("{path} has format 99"))
    );
    assert!(project.read(&path).contains("99"));
    assert!(get_column(&project.read_runs("mine/default", "last"), "method") == ["cfl"]);
}

#[test]
fn corrupt_image_cache_is_reported_and_rebuilt() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let before = project.run_bench("");
    let file = fs::read_dir(project.path("cache/images")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x80;
    fs::write(&file, bytes).unwrap();
    assert!(
        project
            .run_command(0, "bench mine.toml --fresh")
            .stderr
            .contains(&format!("{} is corrupt", file.display()))
    );
    assert_eq!(
        get_column(&project.read_runs("mine/default", "last"), "digest"),
        get_column(&before, "digest")
    );
}
