//! Parses files of `path label` lines.

use std::{
    fs,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::ListSplit;

use crate::images::decode::has_image_extension;

/// The maximum number of title and header lines before the first image.
const MAX_TITLE_LINES: usize = 5;
const SEPARATORS: [char; 5] = [' ', '\t', ',', ';', '"'];

pub struct ListEntry {
    pub path: PathBuf,
    pub label: Option<String>,
    pub line_number: usize,
}

/// Returns the split that `word`, such as a part of a list's file name, refers to.
pub fn parse_split_name(word: &str) -> Option<ListSplit> {
    match word.to_lowercase().as_str() {
        "train" | "training" => Some(ListSplit::Train),
        "val" | "valid" | "validation" | "crossval" | "dev" => Some(ListSplit::Validation),
        "test" | "testing" => Some(ListSplit::Test),
        _ => None,
    }
}

/// Returns whether one of the file's first lines is an image path with at most one label.
pub fn starts_like_image_list(path: &Path) -> bool {
    if path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme")) {
        return false;
    }
    let Ok(file) = File::open(path) else { return false };
    BufReader::new(file)
        .lines()
        .map_while(Result::ok)
        .filter(|line| !line.trim_matches(SEPARATORS).is_empty())
        .take(MAX_TITLE_LINES + 1)
        .any(|line| parse_entry(line.trim_matches(SEPARATORS), 0).is_some())
}

/// Reads a list in which either every line or no line has a label.
pub fn read_image_list(list_path: &Path) -> Result<Vec<ListEntry>> {
    let list_name = list_path.display();
    let text = fs::read_to_string(list_path)
        .with_context(|| format!("cannot read the list {list_name}"))?;
    let mut entries: Vec<ListEntry> = Vec::new();
    let mut title_count = 0;
    for (line_number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let line = line.trim_matches(SEPARATORS);
        if line.is_empty() {
            continue;
        }
        if let Some(entry) = parse_entry(line, line_number) {
            ensure!(
                entries.first().is_none_or(|first| first.label.is_some() == entry.label.is_some()),
                "{list_name}:{line_number}: some lines have a label and some have none"
            );
            entries.push(entry);
        } else if entries.is_empty() && title_count < MAX_TITLE_LINES || line.starts_with('#') {
            title_count += 1;
        } else {
            bail!(
                "{list_name}:{line_number}: expected an image's path and one label, found `{line}`"
            );
        }
    }
    ensure!(!entries.is_empty(), "{list_name} lists no image");
    Ok(entries)
}

/// The path ends at the last image extension, so both the path and the label may contain spaces.
fn parse_entry(line: &str, line_number: usize) -> Option<ListEntry> {
    let field_ends = line.match_indices(SEPARATORS).map(|(index, _)| index).chain([line.len()]);
    let path_end = field_ends.rev().find(|&end| has_image_extension(Path::new(&line[..end])))?;
    let (path, label) = line.split_at(path_end);

    let label = label.trim_matches(SEPARATORS);
    let label = label.parse::<i64>().map_or(label.into(), |number| number.to_string());
    let number_count = label.split(' ').filter(|word| word.parse::<f64>().is_ok()).count();
    if number_count > 1 || label.contains(['\t', ',', ';']) {
        return None;
    }
    let path = path.replace('\\', "/");
    Some(ListEntry {
        path: Path::new(&path).components().filter(|part| part.as_os_str() != ".").collect(),
        label: (!label.is_empty()).then_some(label),
        line_number,
    })
}
