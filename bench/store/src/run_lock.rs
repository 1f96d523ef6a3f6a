//! A file lock that keeps two processes on one results directory from executing the same run.

use std::{
    fs,
    fs::{File, TryLockError},
    path::PathBuf,
};

use anyhow::{Context, Result};

/// An exclusive claim on one run. The kernel releases it when the process exits for any reason.
pub struct RunLock {
    path: PathBuf,
    _file: File,
}

impl RunLock {
    /// Returns `None` if another process holds the lock.
    pub(crate) fn try_acquire(path: PathBuf) -> Result<Option<Self>> {
        let result =
            fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| File::create(&path));
        let file = result.with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Releases the lock and removes its file. This is safe once the run has a record, because every
    /// process checks for the record after acquiring the lock.
    pub fn release_and_remove(self) {
        let _ = fs::remove_file(&self.path);
    }
}
