//! Wrappers of `sbatch`, `squeue` and `scancel`.

use std::{
    io::{Seek, Write},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// Returns the job's id.
pub(crate) fn submit_job<'a>(
    options: impl Iterator<Item = &'a String>,
    script: &[u8],
) -> Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(script)?;
    file.rewind()?;
    let response = run_slurm_command(Command::new("sbatch").args(options).stdin(file))?;
    // The cluster's name may follow the id.
    let id =
        response.lines().last().and_then(|line| line.split(';').next()?.trim().parse::<u64>().ok());
    Ok(id.with_context(|| format!("sbatch printed no job id: {response}"))?.to_string())
}

/// Returns those of `job_ids` that have a pending or running task.
pub(crate) fn list_active_jobs(job_ids: &[String]) -> Result<Vec<String>> {
    // Querying a finished job is an error, so this lists all of the user's jobs.
    let queue = run_slurm_command(
        Command::new("squeue")
            .args(["--me", "--all", "--noheader", "--format=%F"])
            .stdin(Stdio::null()),
    )?;
    Ok(job_ids
        .iter()
        .filter(|job| queue.lines().any(|line| line.trim() == *job))
        .cloned()
        .collect())
}

pub(crate) fn cancel_jobs(job_ids: &[String]) -> Result<()> {
    run_slurm_command(Command::new("scancel").args(job_ids)).map(drop)
}

fn run_slurm_command(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}; is Slurm installed here?"))?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
