//! `clean`.

use std::{fs, process::ExitCode};

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use shiftbench_engine::{CACHE_DIRECTORIES, DirectoryOptions};
use shiftbench_report::FormattedTable;

use crate::output::print_result;

#[derive(clap::Args)]
pub(crate) struct CleanOptions {
    /// Delete these areas instead of images and features
    #[arg(value_parser = CACHE_DIRECTORIES.map(|directory| directory.name))]
    areas: Vec<String>,
    /// Delete every area
    #[arg(long)]
    all: bool,
    /// Show the sizes and delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run_clean(
    options: &CleanOptions,
    directories: &DirectoryOptions,
) -> Result<ExitCode> {
    let cache_root = directories.open_cache()?.root;
    let caption = format!("The cache at {}.", cache_root.display());
    let mut table = FormattedTable::new("cache", caption, &["area", "holds", "files", "size", ""]);
    table.text_columns = vec![1, 4];
    let mut freed_bytes = 0;
    for directory in CACHE_DIRECTORIES {
        let entries = fs::read_dir(cache_root.join(directory.name)).into_iter().flatten().flatten();
        let files: Vec<_> = entries
            .filter(|entry| directory.is_cache_file(&entry.file_name().to_string_lossy()))
            .collect();
        let byte_count: u64 =
            files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        let is_named = options.areas.iter().any(|name| name == directory.name);
        let is_selected =
            options.all || is_named || (options.areas.is_empty() && directory.is_cheap);
        let action = if !is_selected {
            "kept"
        } else if options.dry_run {
            "would be freed"
        } else {
            for path in files.iter().map(|file| file.path()) {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            }
            "freed"
        };
        if is_selected {
            freed_bytes += byte_count;
        }
        table.push_row([
            directory.name.into(),
            directory.description.into(),
            files.len().to_string(),
            HumanBytes(byte_count).to_string(),
            action.into(),
        ]);
    }
    table.notes.push(format!(
        "{} {}. Name an area, or give --all, to free a kept one. Data sets and libtorch are never removed.",
        if options.dry_run { "Would free" } else { "Freed" },
        HumanBytes(freed_bytes)
    ));
    print_result(table)
}
