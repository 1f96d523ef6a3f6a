//! The files through which array tasks report to the command that submitted them.

use std::{fs, path::PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use shiftbench_core::{Digest, write_atomically};

use crate::planned_run::PlannedRun;

/// The key that a run has on the node that executes it.
#[derive(Serialize, Deserialize)]
pub(crate) struct TaskStatusFile {
    pub identity: Digest,
    pub run_id: String,
    pub has_ended: bool,
}

pub(crate) struct StatusDirectory {
    pub path: PathBuf,
}

impl StatusDirectory {
    pub fn write_status(&self, run: &PlannedRun, has_ended: bool) -> Result<()> {
        let status =
            TaskStatusFile { identity: run.key.identity, run_id: run.id.clone(), has_ended };
        write_atomically(&self.get_status_path(run), serde_json::to_vec(&status)?)
    }

    pub fn read_status(&self, run: &PlannedRun) -> Option<TaskStatusFile> {
        serde_json::from_slice(&fs::read(self.get_status_path(run)).ok()?).ok()
    }

    pub fn remove_status(&self, run: &PlannedRun) {
        // Most runs have no status file yet.
        let _ = fs::remove_file(self.get_status_path(run));
    }

    pub fn get_log_path(&self, run: &PlannedRun) -> PathBuf {
        self.get_status_path(run).with_extension("log")
    }

    /// Returns the ids of the most recently submitted arrays.
    pub fn read_job_ids(&self) -> Vec<String> {
        fs::read_to_string(self.path.join("jobs"))
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn write_job_ids(&self, job_ids: &[String]) -> Result<()> {
        write_atomically(&self.path.join("jobs"), job_ids.join("\n"))
    }

    fn get_status_path(&self, run: &PlannedRun) -> PathBuf {
        self.path.join(run.compute_portable_id()).with_extension("json")
    }
}
