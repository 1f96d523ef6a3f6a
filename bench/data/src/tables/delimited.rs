//! CSV and TSV in UTF-8, as programs and spreadsheets save them.

use std::{fmt, fs, fs::File, path::Path};

use anyhow::{Context, Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};
use shiftbench_config::TableLayout;
use shiftbench_core::format_unknown_name_error;

use crate::tables::{
    column_formats::{ColumnRole, TableBuilder, normalize_column_name},
    feature_table::{FeatureTable, MAX_TABLE_VALUES, validate_shape},
    outline::{ColumnSummary, TableOutline},
};

/// The maximum number of nonempty rows up to the header, including titles.
const MAX_HEADER_ROW: usize = 50;
/// The comma is tried last, because it is also a decimal mark.
const SEPARATORS: [u8; 4] = *b"\t;|,";

pub fn read_delimited_table(path: &Path, layout: &TableLayout) -> Result<FeatureTable> {
    let known_column = layout.labels.iter().chain(&layout.features).chain(&layout.ignore).next();
    let (mut reader, names) = find_header(path, known_column)?;
    let mut builder = TableBuilder::new(&names, layout)?;
    let mut number_parser = NumberParser::default();
    let feature_dim = builder.roles.iter().filter(|role| **role == ColumnRole::Feature).count();
    // Only a file of this size can exceed the limit, and counting its rows needs no memory.
    if fs::metadata(path)?.len() / 2 > MAX_TABLE_VALUES as u64 {
        validate_shape(&[find_header(path, known_column)?.0.byte_records().count(), feature_dim])?;
    }
    let required_cell_count = builder
        .roles
        .iter()
        .rposition(|role| *role != ColumnRole::Blank)
        .map_or(0, |last| last + 1);
    let mut record = StringRecord::new();
    while read_nonempty_row(&mut reader, &mut record)? {
        let line = RowLocation { path, end: reader.position().byte() };
        let has_expected_length =
            record.len() >= required_cell_count && record.iter().skip(names.len()).all(is_blank);
        ensure!(
            has_expected_length,
            "row {line} has {} cells, and the header has {}",
            record.len(),
            names.len()
        );
        for (column, (cell, name)) in record.iter().zip(&names).enumerate() {
            let format_location = || format!("row {line}, column `{name}`");
            match builder.roles[column] {
                ColumnRole::Feature => builder
                    .values
                    .push(number_parser.parse(cell.trim(), line).with_context(format_location)?),
                ColumnRole::Blank => {
                    ensure!(is_blank(cell), "row {line}: `{cell}` is in a column without a name")
                }
                _ => builder.push_text(column, strip_quotes(cell)).with_context(format_location)?,
            }
        }
        builder.finish_row(line);
    }
    number_parser.validate_decimal_marks()?;
    builder.into_table()
}

pub fn outline_delimited_table(path: &Path) -> Result<TableOutline> {
    let (mut reader, names) = find_header(path, None)?;
    let mut columns = ColumnSummary::from_header(&names);
    let mut record = StringRecord::new();
    while read_nonempty_row(&mut reader, &mut record)? {
        for (column, cell) in columns.iter_mut().zip(&record) {
            column.update_statistics(strip_quotes(cell), parse_number(cell).is_some());
        }
    }
    Ok(TableOutline::from_columns(columns))
}

/// Reads the next row that has a nonblank cell. Returns false at the end of the file.
fn read_nonempty_row(reader: &mut Reader<File>, record: &mut StringRecord) -> Result<bool> {
    while reader.read_record(record).context(NOT_UTF8)? {
        if !record.iter().all(is_blank) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The CSV reader keeps the quotes of a cell that has padding outside them.
fn strip_quotes(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

fn parse_number(cell: &str) -> Option<f64> {
    cell.trim().replacen(',', ".", 1).parse().ok()
}

const NOT_UTF8: &str = "cannot read it as UTF-8 text; save it as CSV UTF-8";

/// Displays as the number of the line that ends at byte `end`. The CSV reader's line count is wrong
/// after empty lines, and this one is computed only when an error is formatted.
#[derive(Clone, Copy)]
struct RowLocation<'a> {
    path: &'a Path,
    end: u64,
}

impl fmt::Display for RowLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = fs::read(self.path).unwrap_or_default();
        let count_line_ends =
            |end: u8| bytes.iter().take(self.end as usize - 1).filter(|&&byte| byte == end).count();
        write!(f, "{}", 1 + count_line_ends(b'\n').max(count_line_ends(b'\r')))
    }
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// Returns a reader that is positioned after the header, and the column names. Of the headers
/// that the separators give, the one that ends first is taken.
fn find_header(path: &Path, known_column: Option<&String>) -> Result<(Reader<File>, Vec<String>)> {
    let mut candidates = Vec::new();
    let mut widest_row = Vec::new();
    for separator in SEPARATORS {
        let mut reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_path(path)?;
        let mut rows: Vec<Vec<String>> = Vec::new();
        let mut row_ends = Vec::new();
        let mut record = StringRecord::new();
        while rows.len() < MAX_HEADER_ROW && read_nonempty_row(&mut reader, &mut record)? {
            rows.push(record.iter().map(|cell| strip_quotes(cell).into()).collect());
            row_ends.push(reader.position().clone());
        }
        if let Some(index) =
            (0..rows.len()).find(|&index| is_header(&rows[index], &rows[index + 1..], known_column))
        {
            candidates.push((row_ends.swap_remove(index), reader, rows[index].clone()));
        }
        for row in rows {
            if row.len() > widest_row.len() {
                widest_row = row;
            }
        }
    }
    let Some((header_end, mut reader, header)) =
        candidates.into_iter().min_by_key(|(end, ..)| end.byte())
    else {
        let mut message =
            format!("no header of two or more columns is in the first {MAX_HEADER_ROW} rows");
        if let Some(name) = known_column {
            message += ": ";
            message +=
                &format_unknown_name_error("column", name, widest_row.iter().map(String::as_str));
        }
        bail!(message);
    };

    // pandas names unnamed columns 0, 1, 2 and so on.
    let numbers: Vec<Option<f64>> =
        header.iter().filter(|cell| !cell.is_empty()).map(|cell| parse_number(cell)).collect();
    let is_consecutive = numbers.windows(2).all(|pair| pair[0].map(|first| first + 1.0) == pair[1]);
    ensure!(
        known_column.is_some() || is_consecutive || numbers.contains(&None),
        "the first row is numbers; add a header that names the columns"
    );
    reader.seek(header_end)?;
    Ok((reader, header))
}

/// A header has several names, including `known_column`. If no column is known, it is a row that
/// is at least as wide as all rows below it.
fn is_header(row: &[String], rows_below: &[Vec<String>], known_column: Option<&String>) -> bool {
    if row.iter().filter(|cell| !cell.is_empty()).count() < 2 {
        return false;
    }
    if let Some(name) = known_column {
        return row.iter().any(|cell| normalize_column_name(cell) == normalize_column_name(name));
    }
    let count_cells =
        |row: &[String]| row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    rows_below.first().is_some_and(|next_row| count_cells(next_row) > 1)
        && rows_below.iter().all(|other| count_cells(other) <= count_cells(row))
}

/// Parses numbers with a decimal point or a decimal comma, and rejects an ambiguous file.
#[derive(Default)]
struct NumberParser<'a> {
    first_point: Option<(RowLocation<'a>, String)>,
    first_comma: Option<(RowLocation<'a>, String)>,
    /// Whether some comma cannot be a thousands separator.
    comma_is_decimal: bool,
}

impl<'a> NumberParser<'a> {
    fn parse(&mut self, cell: &str, line: RowLocation<'a>) -> Result<f64> {
        ensure!(!cell.is_empty(), "the cell is empty");
        let number = match cell.split_once(',') {
            Some((integer_part, fraction)) => {
                self.first_comma.get_or_insert_with(|| (line, cell.into()));
                let digits = integer_part.trim_start_matches(['-', '+']);
                self.comma_is_decimal |=
                    fraction.len() != 3 || digits.len() > 3 || digits.starts_with('0');
                format!("{integer_part}.{fraction}").parse::<f64>()
            }
            None => {
                if self.first_point.is_none() && cell.contains('.') {
                    self.first_point = Some((line, cell.into()));
                }
                cell.parse()
            }
        };
        let number = number.ok().with_context(|| {
            format!(
                "`{cell}` is not a plain number; if the column is not a feature, list it in `ignore`"
            )
        })?;
        ensure!(number.is_finite(), "{cell} is not a finite number");
        Ok(number)
    }

    fn validate_decimal_marks(self) -> Result<()> {
        match (self.first_comma, self.first_point) {
            (Some((line, comma)), Some((other, point))) => {
                bail!(
                    "row {line} has `{comma}` and row {other} has `{point}`; use one decimal mark and no thousands separators"
                )
            }
            (Some((line, comma)), None) if !self.comma_is_decimal => {
                bail!(
                    "row {line}: the comma in `{comma}` may mark decimals or thousands; save the file with decimal points"
                )
            }
            _ => Ok(()),
        }
    }
}
