//! Runs an external program until it exits, times out or is interrupted.

use std::{
    fs,
    fs::File,
    os::unix::process::CommandExt,
    path,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use shiftbench_config::ExternalProgramConfig;

use crate::{cache::read_last_log_line, shutdown::is_shutdown_requested};

/// Redirects the program's output to `log_path`.
pub(crate) fn run_program(
    config: &ExternalProgramConfig,
    job_path: &Path,
    thread_count: usize,
    log_path: &Path,
) -> Result<()> {
    let (program, arguments) = config.command.split_first().expect("a command has a program");
    let log_file = fs::create_dir_all(log_path.parent().unwrap_or(log_path))
        .and_then(|()| File::create(log_path));
    let log_file = log_file.with_context(|| format!("cannot write {}", log_path.display()))?;
    let local_program = program
        .contains('/')
        .then(|| path::absolute(config.directory.join(program)))
        .transpose()?;
    let mut child = Command::new(local_program.unwrap_or(program.into()))
        .args(arguments)
        .arg(job_path)
        .current_dir(&config.directory)
        .env("OMP_NUM_THREADS", thread_count.to_string())
        .env_remove("SHIFTBENCH_DATA")
        .stdin(Stdio::null())
        .stdout(log_file.try_clone()?)
        .stderr(log_file)
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start `{program}`"))?;
    let start = Instant::now();
    let mut status = None;
    while status.is_none()
        && !is_shutdown_requested()
        && start.elapsed().as_secs_f64() < config.timeout_seconds()
    {
        thread::sleep(Duration::from_millis(10));
        status = child.try_wait()?;
    }
    // SAFETY: the call takes no pointer. The process group contains only the child and its descendants.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait()?;
    match status {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            bail!("crashed: the command ended with {status}{}", read_last_log_line(log_path))
        }
        None => bail!(
            "hung: the command was stopped at its `timeout` of {} seconds{}",
            config.timeout_seconds(),
            read_last_log_line(log_path)
        ),
    }
}
