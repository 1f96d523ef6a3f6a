//! CSV files of formatted tables and of predictions.

use anyhow::Result;
use serde::{Serialize, Serializer};

use crate::formatted_table::FormattedTable;

/// The file with the predictions of each task's top-ranked run.
pub(crate) const PREDICTIONS_FILE: &str = "predictions.csv";

/// User text in a CSV cell. Text that a spreadsheet would evaluate as a formula gets a leading quote.
pub struct CsvText<'a>(pub &'a str);

impl Serialize for CsvText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_formula = self.0.starts_with(['=', '+', '-', '@', '\t', '\r'])
            && !self.0.parse().is_ok_and(f64::is_finite);
        let prefix = if is_formula { "'" } else { "" };
        serializer.collect_str(&format_args!("{prefix}{}", self.0))
    }
}

/// One line of a predictions file.
#[derive(Serialize)]
pub struct PredictionLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<CsvText<'a>>,
    pub sample: CsvText<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<CsvText<'a>>,
    pub label: CsvText<'a>,
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift_score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

pub fn serialize_csv(lines: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for line in lines {
        writer.serialize(line)?;
    }
    Ok(writer.into_inner()?)
}

/// Serializes the header and the cells of `table` exactly as they are displayed.
pub(crate) fn serialize_formatted_table(table: &FormattedTable) -> Result<Vec<u8>> {
    let mut lines: Vec<Vec<CsvText>> =
        vec![table.header.iter().map(|name| CsvText(name)).collect()];
    for row in &table.rows {
        lines.push(row.iter().map(|cell| CsvText(&cell.text)).collect());
    }
    serialize_csv(lines)
}
