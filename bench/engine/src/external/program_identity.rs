//! The identity of an external program: its arguments and the contents of its files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use shiftbench_config::ExternalProgramConfig;
use shiftbench_core::Digest;
use shiftbench_data::list_files;
use shiftbench_store::strip_directories;
use tracing::warn;

/// Returns the description of the program that is stored in records.
pub(crate) fn describe_program(config: &ExternalProgramConfig) -> Result<Value> {
    let mut digests = Vec::new();
    let mut argument_files = Vec::new();
    for argument in &config.command {
        let path = config.directory.join(argument);
        if path.is_file() {
            digests.push(hash_program_file(&path)?);
            argument_files.push(path);
        } else {
            digests.push(Digest::hash_bytes(argument));
        }
    }
    for path in list_dependencies(config, &argument_files)? {
        digests.push(hash_program_file(&path)?);
    }
    let code: Digest = digests.into_iter().collect();
    Ok(
        json!({ "command": strip_directories(&config.command.join(" ")), "code": code.to_short_hex() }),
    )
}

/// Returns the files under `config.files`, or else those that the program's script likely imports.
fn list_dependencies(
    config: &ExternalProgramConfig,
    argument_files: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    if let Some(listed_paths) = &config.files {
        let files = listed_paths.iter().map(|path| expand_path(&config.directory.join(path)));
        return Ok(files.collect::<Result<Vec<_>>>()?.concat());
    }
    if argument_files.is_empty() {
        warn!(
            "the command `{} …` names no file, so an edit will not make its runs stale; list its code in `files`",
            config.command[0]
        );
    }
    match argument_files.iter().find(|path| path.extension().is_some()) {
        Some(script) => list_sibling_scripts(script),
        None => Ok(Vec::new()),
    }
}

/// Returns `path` if it is a file, and otherwise the files under it, except Python's bytecode.
fn expand_path(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let files =
        list_files(path)?.into_iter().filter(|file| file.iter().all(|part| part != "__pycache__"));
    Ok(files.map(|file| path.join(file)).collect())
}

/// Returns the files in the directory of `script` that have its extension.
fn list_sibling_scripts(script: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(script.parent().unwrap_or(script))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.is_file() && file.extension() == script.extension());
    files.sort();
    Ok(files)
}

fn hash_program_file(path: &Path) -> Result<Digest> {
    Digest::hash_file(path).with_context(|| format!("cannot read {}", path.display()))
}
