//! Infers the `[dataset]` table from a directory or a single table file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shiftbench_data::{
    DataStorage, TableOutline, has_image_extension, is_table, list_files, outline_table,
};

use crate::init::{
    array_roles::describe_array_files, column_roles::describe_column_files,
    image_directories::describe_image_directories, image_lists::describe_image_lists,
    names::quote_toml,
};

/// The paths in the result are absolute, so that the suite can be saved anywhere.
pub(crate) fn infer_dataset_table(
    path: &Path,
    image_root: Option<&Path>,
    storage: &DataStorage,
) -> Result<String> {
    let (root, files) = match path.parent() {
        Some(parent) if path.is_file() => {
            (parent, vec![PathBuf::from(path.file_name().unwrap_or_default())])
        }
        _ => (path, list_files(path)?),
    };
    if let Some(table) = describe_image_lists(root, &files, image_root, storage)? {
        return Ok(table);
    }
    let mut tables: Vec<&PathBuf> = files.iter().filter(|file| is_table(file)).collect();
    let image_count =
        files.iter().filter(|file| has_image_extension(file) && file.iter().count() > 2).count();
    if tables.is_empty() || image_count > tables.len() {
        return describe_image_directories(root, &files);
    }
    // Beside tables of other formats, text files are taken to be documentation.
    let is_text = |file: &PathBuf| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt"))
    };
    if !tables.iter().all(|file| is_text(file)) {
        tables.retain(|file| !is_text(file));
    }

    let mut column_files = Vec::new();
    let mut array_files = Vec::new();
    for file in tables {
        match outline_table(&root.join(file))? {
            TableOutline::Columns(columns) => column_files.push((file.as_path(), columns)),
            TableOutline::Variables(variables) => array_files.push((file.as_path(), variables)),
        }
    }
    Ok(format!(
        "[dataset]\nroot = {}\n\
         # Within each domain. Embeddings often do better with \"unit-length\".\n\
         preprocess = [\"z-score\"]\n{}{}",
        quote_toml(root),
        describe_column_files(&column_files, array_files.is_empty())?,
        describe_array_files(&array_files)?,
    ))
}
