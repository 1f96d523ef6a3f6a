//! The parent's side of a worker process.

use std::{
    io,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use shiftbench_core::CURRENT_EXECUTABLE;
use shiftbench_engine::is_shutdown_requested;
use shiftbench_store::RunFailure;
use tracing::{debug, info};

use crate::worker_protocol::{
    WORKER_ARGUMENT, WorkerConfig, WorkerJob, WorkerMessage, WorkerResult, create_crash_failure,
    write_json_line,
};

/// Starts a worker process with the first job, and again after a crash.
pub(crate) struct WorkerClient {
    config: WorkerConfig,
    process: Option<WorkerProcess>,
}

impl WorkerClient {
    pub fn new(config: WorkerConfig) -> Self {
        Self { config, process: None }
    }

    pub fn execute_job(
        &mut self,
        job: &WorkerJob,
        on_step: &mut dyn FnMut(usize),
    ) -> Result<WorkerResult, RunFailure> {
        let process = self.process.take().map_or_else(|| WorkerProcess::spawn(&self.config), Ok);
        let mut process = process.map_err(|error| create_crash_failure(&error))?;
        let result =
            process.execute_job(job, on_step).map_err(|error| create_crash_failure(&error))?;
        self.process = Some(process);
        result
    }
}

struct WorkerProcess {
    child: Child,
    output_lines: io::Lines<BufReader<ChildStdout>>,
}

impl WorkerProcess {
    fn spawn(config: &WorkerConfig) -> Result<Self> {
        let mut child = Command::new(CURRENT_EXECUTABLE)
            .arg0("shiftbench")
            .args([WORKER_ARGUMENT, &serde_json::to_string(config)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a worker")?;
        debug!("started worker process {} on {}", child.id(), config.device);
        let output_lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        Ok(Self { child, output_lines })
    }

    /// The outer error means that the process has crashed, and the inner one that only the run failed.
    fn execute_job(
        &mut self,
        job: &WorkerJob,
        on_step: &mut dyn FnMut(usize),
    ) -> Result<Result<WorkerResult, RunFailure>> {
        if self.child.stdin.as_mut().is_some_and(|pipe| write_json_line(pipe, job).is_ok()) {
            for line in self.output_lines.by_ref() {
                let line = line?;
                if is_shutdown_requested() {
                    // Closing its input makes the worker save its state and stop.
                    self.child.stdin = None;
                }
                match serde_json::from_str(&line) {
                    Ok(WorkerMessage::Advanced(completed_steps)) => on_step(completed_steps),
                    Ok(WorkerMessage::Finished(result)) => return Ok(result.map(|result| *result)),
                    Ok(WorkerMessage::Panicked(cause)) => bail!(cause),
                    // A library printed this line, as oneDNN does under ONEDNN_VERBOSE.
                    Err(_) => info!("{line}"),
                }
            }
        }
        let status = self.child.wait()?.to_string();
        let hint = if status.contains("SIGKILL") {
            "; if memory ran out, lower --jobs or train.batch_size"
        } else {
            ""
        };
        bail!("the worker ended with {status}{hint}")
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // Both calls fail only if the process has already ended.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
