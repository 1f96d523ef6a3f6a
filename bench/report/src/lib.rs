//! Renders results as tables, figures and pages. Nothing here trains or reads a data set.

mod bench_command;
mod csv_output;
mod escape;
mod figure;
mod formatted_table;
mod gate_report;
mod page;
mod report_index;
mod results_csv;
mod results_table;
mod sections;
mod shift_report;
mod suite_page;
mod suite_report;
mod table_notes;
mod task_group;

pub use csv_output::{CsvText, PredictionLine, serialize_csv};
pub use formatted_table::{FormattedTable, TableCell};
pub use gate_report::write_gate_report;
pub use results_table::ResultsTable;
pub use shift_report::ShiftReport;
pub use suite_report::{WrittenReport, write_report};
pub use task_group::{TaskGroup, list_task_groups};
