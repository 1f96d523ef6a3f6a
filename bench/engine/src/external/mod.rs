//! Methods that are external programs. Each run gets a job directory with its samples, and writes
//! its predictions there.

pub(crate) mod external_runner;
pub(crate) mod job_directory;
pub(crate) mod program_identity;
pub(crate) mod program_output;
pub(crate) mod program_process;
