//! A table of text, which every output format can render.

use std::fmt;

use comfy_table::{Attribute, CellAlignment, presets};
use serde::Serialize;

#[derive(Clone, Default, Serialize)]
pub struct FormattedTable {
    /// The stem of the table's file names.
    pub name: String,
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<TableCell>>,
    /// The indices of the columns, besides the first, that hold text and not numbers.
    #[serde(rename = "words")]
    pub text_columns: Vec<usize>,
    /// Footnotes, such as the meaning of the marks in the cells.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TableCell {
    pub text: String,
    pub bold: bool,
    /// The HTML anchor of the runs behind this cell.
    pub link: Option<String>,
}

impl<T: Into<String>> From<T> for TableCell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl FormattedTable {
    pub fn new(name: impl Into<String>, caption: String, header: &[&str]) -> Self {
        Self {
            name: name.into(),
            caption,
            header: header.iter().map(|&name| name.into()).collect(),
            ..Self::default()
        }
    }

    pub fn push_row(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().map(TableCell::from).collect());
    }
}

/// Formats the table for a terminal.
impl fmt::Display for FormattedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Breaking a domain pair into two lines fits twelve tasks on a screen.
        let is_wide = self.header.len() > 8;
        let header = self.header.iter().map(|name| {
            if is_wide {
                name.replace("->", "\n->").replace(" over ", "\nover ")
            } else {
                name.clone()
            }
        });
        let create_cell = |cell: &TableCell| {
            comfy_table::Cell::new(&cell.text)
                .add_attributes(cell.bold.then_some(Attribute::Bold).into_iter().collect())
        };
        let mut grid = comfy_table::Table::new();
        grid.load_preset(presets::ASCII_MARKDOWN)
            .set_header(header)
            .add_rows(self.rows.iter().map(|row| row.iter().map(create_cell)));
        for (index, column) in grid.column_iter_mut().enumerate() {
            if index > 0 && !self.text_columns.contains(&index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        writeln!(f, "{}\n\n{grid}", self.caption)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}

/// The text of a cell that has no result.
pub(crate) const MISSING_VALUE: &str = "–";
