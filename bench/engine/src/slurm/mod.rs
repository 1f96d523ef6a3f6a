//! `--executor slurm`: a job array with one task for each missing run.
//!
//! A node may be another platform than the submitting machine, so the id that a run has there is
//! not known in advance. Each task writes a status file to the cache that names its record.

pub(crate) mod array_task;
pub(crate) mod batch_script;
pub(crate) mod commands;
pub(crate) mod slurm_executor;
pub(crate) mod task_status;
