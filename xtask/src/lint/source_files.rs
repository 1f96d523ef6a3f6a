//! The workspace's Rust files, as tokens.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use proc_macro2::TokenStream;

use crate::cargo::get_workspace_root;

pub struct SourceFile {
    /// Relative to the workspace root.
    pub path: String,
    pub tokens: TokenStream,
}

impl SourceFile {
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        let tokens = text.parse().map_err(|error| anyhow!("{path}: {error}"))?;
        Ok(Self { path: path.into(), tokens })
    }
}

pub fn read_source_files() -> Result<Vec<SourceFile>> {
    let read_file = |path: &PathBuf| {
        SourceFile::parse(
            &path.to_string_lossy(),
            &fs::read_to_string(get_workspace_root().join(path))?,
        )
    };
    list_rust_files()?.iter().map(read_file).collect()
}

/// Returns paths relative to the workspace root.
pub fn list_rust_files() -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for directory in ["bench", "xtask", "examples"] {
        collect_rust_files(Path::new(directory), &mut files)?;
    }
    files.sort();
    Ok(files)
}

fn collect_rust_files(directory: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(get_workspace_root().join(directory))? {
        let entry = entry?;
        let path = directory.join(entry.file_name());
        if entry.file_type()?.is_dir() && entry.file_name() != "target" {
            collect_rust_files(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(())
}
