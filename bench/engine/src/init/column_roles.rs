//! Infers which columns of a table are labels, domains and groups, and which are not features.

use std::{fmt::Write, path::Path};

use anyhow::{Result, ensure};
use shiftbench_data::ColumnSummary;
use tracing::warn;

use crate::init::names::{derive_domain_name, format_toml_list, quote_toml, split_words};

/// Each list of names is ordered by decreasing likelihood.
pub const LABEL_NAMES: &[&str] = &[
    "label",
    "labels",
    "class",
    "classes",
    "y",
    "target",
    "category",
    "species",
    "diagnosis",
    "outcome",
    "gnd",
];
pub const DOMAIN_COLUMN_NAMES: &[&str] = &[
    "domain",
    "domains",
    "site",
    "hospital",
    "centre",
    "center",
    "source",
    "dataset",
    "env",
    "environment",
    "location",
    "region",
    "batch",
];
pub const GROUP_NAMES: &[&str] = &[
    "patient",
    "patients",
    "subject",
    "subjects",
    "participant",
    "person",
    "speaker",
    "user",
    "group",
    "groups",
];
pub const ID_NAMES: &[&str] = &["id", "ids", "uuid", "index", "idx", "row", "no", "nr"];
const MAX_CLASS_COUNT: usize = 1000;

type ColumnFile<'a> = (&'a Path, Vec<ColumnSummary>);

/// The columns that are not features, inferred from all files together.
struct ColumnRoles<'a> {
    domain: Option<&'a ColumnSummary>,
    labels: Option<&'a ColumnSummary>,
    group: Option<&'a ColumnSummary>,
}

/// Returns lines of `[dataset]`. If these are the only tables, a single file may hold several
/// domains.
pub fn describe_column_files(files: &[ColumnFile], is_only_format: bool) -> Result<String> {
    let roles = infer_column_roles(files, is_only_format && files.len() == 1);
    ensure!(
        roles.labels.is_some() || !is_only_format,
        "no column looks like labels; call it `label`"
    );

    let mut text = String::new();
    for (file, columns) in files {
        if roles.domain.is_none() {
            writeln!(text, "\n[dataset.domains.{}]", quote_toml(derive_domain_name(file)))?;
        }
        writeln!(text, "file = {}", quote_toml(file))?;

        let file_labels = roles.labels.and_then(|labels| find_column(columns, &labels.name));
        let role_keys = [
            ("domain", roles.domain, "a guess"),
            (
                "labels",
                file_labels.filter(|column| column.blank_count < column.row_count),
                "a guess",
            ),
            ("group", roles.group, "never on both sides of a split"),
        ];
        let mut ignored: Vec<&ColumnSummary> =
            columns.iter().filter(|column| !is_feature(&column.name, files)).collect();
        for (key, column, comment) in role_keys {
            if let Some(column) = column {
                writeln!(text, "{key} = {}  # {comment}", quote_toml(&column.name))?;
                ignored.retain(|other| !other.name.eq_ignore_ascii_case(&column.name));
            }
        }
        text += &describe_ignored_columns(file, ignored);
    }
    Ok(text)
}

fn describe_ignored_columns(file: &Path, mut ignored: Vec<&ColumnSummary>) -> String {
    if ignored.is_empty() {
        return String::new();
    }
    for ColumnSummary { name, row_count, blank_count, text_count, .. } in &ignored {
        let non_numeric_count = blank_count + text_count;
        if (1..row_count / 2).contains(&non_numeric_count) {
            warn!(
                "the column `{name}` of {} is left out, because {non_numeric_count} of its {row_count} cells are not numbers",
                file.display()
            );
        }
    }
    // Predictions identify a sample by the first ignored column.
    ignored.sort_by_key(|column| !is_id(column));
    format!(
        "# IDs, text, columns with empty cells, and those that another file lacks.\nignore = {}\n",
        format_toml_list(ignored.iter().map(|column| &column.name))
    )
}

fn infer_column_roles<'a>(files: &'a [ColumnFile], allows_domain_column: bool) -> ColumnRoles<'a> {
    let mut categories = filter_columns(files, is_categorical);
    let mut domain = find_named_column(&categories, DOMAIN_COLUMN_NAMES)
        .filter(|column| allows_domain_column && column.blank_count == 0);

    let group_candidates = filter_columns(files, |column| {
        column.blank_count == 0
            && count_distinct_values(column) < column.row_count
            && is_in_all_files(&column.name, files)
    });
    let group = find_named_column(&group_candidates, GROUP_NAMES);
    for assigned in [domain, group].into_iter().flatten() {
        categories.retain(|column| !column.name.eq_ignore_ascii_case(&assigned.name));
    }

    let label_candidates = filter_columns(files, |column| {
        (1..=MAX_CLASS_COUNT).contains(&count_distinct_values(column))
    });
    // Without a known name, prefer a column that some file lacks, then the last text column, and
    // then the last integer column.
    let labels = find_named_column(&label_candidates, LABEL_NAMES).or_else(|| {
        let candidates = categories.iter().copied().filter(|column| !is_id(column));
        candidates
            .max_by_key(|column| (!is_in_all_files(&column.name, files), column.text_count > 0))
    });

    if allows_domain_column && domain.is_none() {
        categories.retain(|column| labels.is_none_or(|labels| column.name != labels.name));
        domain =
            categories.into_iter().find(|column| column.text_count > 0 && column.blank_count == 0);
    }
    ColumnRoles { domain, labels, group }
}

/// A feature is numeric in every file, and identifies neither the row nor the file.
fn is_feature(name: &str, files: &[ColumnFile]) -> bool {
    let is_usable = |column: &ColumnSummary| {
        let is_domain_name = count_distinct_values(column) == 1
            && find_named_column(&[column], DOMAIN_COLUMN_NAMES).is_some();
        column.text_count + column.blank_count == 0 && !is_id(column) && !is_domain_name
    };
    let same_name_columns = filter_columns(files, |column| column.name.eq_ignore_ascii_case(name));
    is_in_all_files(name, files) && same_name_columns.into_iter().all(is_usable)
}

fn filter_columns<'a>(
    files: &'a [ColumnFile],
    predicate: impl Fn(&ColumnSummary) -> bool,
) -> Vec<&'a ColumnSummary> {
    files.iter().flat_map(|(_, columns)| columns).filter(|column| predicate(column)).collect()
}

fn find_column<'a>(columns: &'a [ColumnSummary], name: &str) -> Option<&'a ColumnSummary> {
    columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

fn is_in_all_files(name: &str, files: &[ColumnFile]) -> bool {
    files.iter().all(|(_, columns)| find_column(columns, name).is_some())
}

/// Returns whether `name` is `expected`, alone or with a suffix as in `patient_id`.
fn matches_name(name: &str, expected: &str) -> bool {
    let mut words = split_words(name);
    words.retain(|word| !["id", "name", "no", "nr", "number", "code"].contains(&word.as_str()));
    words == [expected]
}

fn find_named_column<'a>(
    columns: &[&'a ColumnSummary],
    names: &[&str],
) -> Option<&'a ColumnSummary> {
    names.iter().find_map(|expected| {
        columns.iter().copied().find(|column| matches_name(&column.name, expected))
    })
}

fn count_distinct_values(column: &ColumnSummary) -> usize {
    column.distinct_values.as_ref().map_or(usize::MAX, |values| values.len())
}

fn is_categorical(column: &ColumnSummary) -> bool {
    (2..=MAX_CLASS_COUNT.min((column.row_count - column.blank_count) / 2))
        .contains(&count_distinct_values(column))
}

/// Detects an ID column by its name, or because its values number the rows.
fn is_id(column: &ColumnSummary) -> bool {
    let words = split_words(&column.name);
    let values = column.distinct_values.iter().flatten();
    let numbers: Vec<i128> = values.filter_map(|value| value.parse().ok()).collect();
    let span = numbers.iter().max().zip(numbers.iter().min()).map(|(max, min)| max.abs_diff(*min));
    let is_row_counter = numbers.len() == column.row_count.min(ColumnSummary::MAX_DISTINCT_VALUES)
        && span.is_some_and(|span| span > 8 && span < column.row_count as u128);
    is_row_counter
        || column.distinct_values.is_some()
            && words.last().is_some_and(|last| ID_NAMES.contains(&last.as_str()))
}
