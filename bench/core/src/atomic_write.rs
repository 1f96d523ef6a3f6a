//! File writes that either complete or leave the previous file unchanged.

use std::{fs, io, io::Write, path::Path};

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

/// Opens a temporary file that replaces `path` when it is committed. Creates missing directories.
pub fn open_atomic_file(path: &Path) -> io::Result<AtomicWriteFile> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    AtomicWriteFile::open(path)
}

/// Replaces the file at `path` with `bytes`. Creates missing directories.
pub fn write_atomically(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write_file = || {
        let mut file = open_atomic_file(path)?;
        file.write_all(bytes.as_ref())?;
        file.commit()
    };
    write_file().with_context(|| format!("cannot write {}", path.display()))
}
