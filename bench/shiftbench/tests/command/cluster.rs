//! Shards, and a real Slurm of one node on loopback.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use shiftbench_data::list_files;
use tempfile::TempDir;

use crate::project::{CommandOutput, TestProject, get_column};

const METHODS: &str = r#"{ name = "erm" }, { name = "cfl" }, { name = "tca", dim = 3 }"#;

#[test]
fn merged_shards_equal_whole_suite() {
    let project = TestProject::with_images(METHODS);
    let flags = "--set protocol=adaptation --set seeds=[0,1]";
    let all_runs = project.run_bench(flags);
    fs::remove_dir_all(project.path("results")).unwrap();
    for (shard, runs) in [(1, 2), (2, 2), (3, 1)] {
        let output = project.run_command(0, &format!("bench mine.toml {flags} --shard {shard}/3 --results-dir part{shard} --cache-dir cache{shard}"));
        assert!(output.stderr.contains(&format!("{runs} runs: 0 reused")), "{}", output.stderr);
        for file in list_files(&project.path(&format!("part{shard}"))).unwrap() {
            let copy = project.path("results").join(&file);
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(project.path(&format!("part{shard}")).join(file), copy).unwrap();
        }
    }
    project.run_command(0, "report mine");
    assert_eq!(
        get_column(&project.read_runs("mine/default", "last"), "digest"),
        get_column(&all_runs, "digest")
    );
    assert!(project.run_command(2, "bench mine.toml --shard 0/3").stderr.contains("from 1 to N"));
}

struct Slurm {
    directory: TempDir,
    daemons: Vec<Child>,
}

fn read_stdout(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap_or_else(|_| panic!("cannot run {command:?}")).stdout)
        .unwrap()
        .trim()
        .into()
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "the condition timed out");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Slurm {
    fn start() -> Self {
        let mut slurm = Self { directory: tempfile::tempdir().unwrap(), daemons: Vec::new() };
        let dir = slurm.directory.path().display().to_string();
        let host = read_stdout(Command::new("hostname").arg("-s"));
        let user = read_stdout(Command::new("id").arg("-un"));
        let [controller, node] = [(); 2]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|listener| listener.local_addr().unwrap().port());
        let configuration = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmUser={user}\nSlurmdUser={user}
            AuthType=auth/munge\nAuthInfo=socket={dir}/munge.sock\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none
            JobAcctGatherType=jobacct_gather/none\nMpiDefault=none\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU
            SchedulerParameters=batch_sched_delay=0,sched_interval=1\nStateSaveLocation={dir}\nSlurmdSpoolDir={dir}
            SlurmctldPidFile={dir}/slurmctld.pid\nSlurmdPidFile={dir}/slurmd.pid\nSlurmdParameters=config_overrides
            NodeName={host} NodeAddr=127.0.0.1 CPUs=2\nPartitionName=main Nodes=ALL Default=YES State=UP\n"
        );
        fs::write(format!("{dir}/slurm.conf"), configuration).unwrap();
        let key = format!("{dir}/munge.key");
        fs::write(&key, dir.repeat(4)).unwrap();
        fs::set_permissions(&key, PermissionsExt::from_mode(0o600)).unwrap();
        let files =
            [("key-file", "key"), ("socket", "sock"), ("pid-file", "pid"), ("seed-file", "seed")];
        let munge = files.map(|(flag, extension)| format!("--{flag}={dir}/munge.{extension}"));
        for (program, flags) in [
            ("munged", [&munge[..], &["-F".into(), "-f".into()]].concat()),
            ("slurmctld", vec!["-D".into()]),
            ("slurmd", vec!["-D".into()]),
        ] {
            let daemon = slurm
                .create_command(&format!("/usr/sbin/{program}"))
                .args(flags)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            slurm.daemons.push(daemon.unwrap_or_else(|_| panic!("{program} is not installed")));
            wait_until(|| slurm.directory.path().join("munge.sock").exists());
        }
        wait_until(|| {
            read_stdout(slurm.create_command("sinfo").args(["--noheader", "--format=%T"])) == "idle"
        });
        slurm
    }

    fn create_command(&self, program: &str) -> Command {
        self.configure_command(Command::new(program))
    }

    fn configure_command(&self, mut command: Command) -> Command {
        command
            .env("SLURM_CONF", self.directory.path().join("slurm.conf"))
            .env("PATH", env::var_os("PATH").unwrap());
        command
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            let _ = Command::new("kill")
                .arg(daemon.id().to_string())
                .status()
                .map_err(|_| daemon.kill());
            let _ = daemon.wait();
        }
    }
}

#[test]
#[ignore = "needs Slurm and munge: cargo xtask test --full"]
fn cancelled_job_resumes_to_local_digests() {
    const SPECIAL_NAME: &str = "it's \"odd\" $(touch run) `touch run` 100%a;\\x";
    let slurm = Slurm::start();
    let project = TestProject::with_images(METHODS);
    let flags = "--set protocol=adaptation --set train.steps=800 --set train.score_every=200";
    let local = project.run_bench(flags);
    fs::create_dir(project.path(SPECIAL_NAME)).unwrap();
    for file in ["photos", "mine.toml"].iter() {
        fs::rename(project.path(file), project.path(SPECIAL_NAME).join(file)).unwrap();
    }
    let bench = |extra_flags: &str| {
        let mut command = slurm.configure_command(project.create_command(&format!(
            "bench {flags} --executor slurm --sbatch=--time=10 {extra_flags}"
        )));
        command
            .current_dir(project.path(SPECIAL_NAME))
            .arg(project.path(SPECIAL_NAME).join("mine.toml"));
        command.args([
            "--cache-dir",
            SPECIAL_NAME,
            "--set",
            &format!("method.cfl.label={SPECIAL_NAME}"),
            &format!("--sbatch=--comment={SPECIAL_NAME}"),
        ]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let running = bench("--save-every 0.3 --jobs 1");
    let states = project.path(SPECIAL_NAME).join(SPECIAL_NAME).join("resume");
    wait_until(|| list_files(&states).is_ok_and(|files| !files.is_empty()));
    let array_task = read_stdout(slurm.create_command("squeue").args([
        "--noheader",
        "--states=R",
        "--format=%i %k",
    ]));
    let (id, comment) = array_task.split_once(' ').unwrap();
    assert!(comment == SPECIAL_NAME);
    assert!(slurm.create_command("scancel").arg(id).status().unwrap().success());
    let output = CommandOutput::assert_exit_code(0, running.wait_with_output().unwrap());
    assert!(output.stderr.contains("submitted 3 runs"), "{}", output.stderr);
    assert!(output.stderr.contains("1 runs were interrupted"), "{}", output.stderr);

    fs::remove_dir_all(project.path("reports")).unwrap();
    fs::rename(project.path(SPECIAL_NAME).join("reports"), project.path("reports")).unwrap();
    let lines = project.read_runs("mine/default", "last");
    assert_eq!(
        (get_column(&lines, "digest"), &*lines[1]["method"]),
        (get_column(&local, "digest"), SPECIAL_NAME)
    );
    assert!(list_files(&project.path("")).unwrap().iter().all(|file| !file.ends_with("run")));
    assert!(
        CommandOutput::assert_exit_code(0, bench("").wait_with_output().unwrap())
            .stderr
            .contains("3 reused")
    );

    // The node has no GPU, and an option that Slurm rejects is reported.
    let output = CommandOutput::assert_exit_code(
        2,
        bench("--device cuda --only method=erm").wait_with_output().unwrap(),
    );
    assert!(output.stderr.contains("no progress in 3 submissions"), "{}", output.stderr);
    assert!(output.stderr.contains("cuda:0 was requested"), "{}", output.stderr);
    let output = CommandOutput::assert_exit_code(
        2,
        bench("--fresh --sbatch=--partition=none").wait_with_output().unwrap(),
    );
    assert!(output.stderr.contains("invalid partition"), "{}", output.stderr);
}
