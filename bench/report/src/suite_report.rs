//! Writes the directory `reports/<suite>/<profile>/`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use shiftbench_analysis::{MethodRanking, SuiteResults};

use crate::{
    formatted_table::FormattedTable,
    report_index::write_report_index,
    results_csv::{serialize_cells, serialize_predictions, serialize_runs},
    results_table::ResultsTable,
    suite_page::build_suite_page,
    task_group::list_task_groups,
};

pub struct WrittenReport {
    pub directory: PathBuf,
    /// The tables that are printed to the terminal.
    pub headline_tables: Vec<FormattedTable>,
}

pub fn write_report(results: &SuiteResults, reports_directory: &Path) -> Result<WrittenReport> {
    let manifest = &results.manifest;
    let mut tables = Vec::new();
    for criterion in results.list_criteria() {
        for group in list_task_groups(manifest) {
            tables.push(ResultsTable::new(results, criterion, group));
        }
    }
    let rankings: Vec<MethodRanking> = manifest
        .unscored
        .iter()
        .map(|unscored| MethodRanking::new(results, unscored.task))
        .collect();

    let mut files = serialize_predictions(results, &rankings)?;
    files.insert("runs.csv".into(), serialize_runs(results)?);
    for table in &tables {
        files.insert(format!("tables/{}.csv", table.formatted.name), serialize_cells(table)?);
    }
    let (page, headline_tables) = build_suite_page(results, &tables, &rankings);
    let directory = reports_directory.join(&manifest.suite).join(&manifest.profile);
    page.write_files(&directory, files)?;
    write_report_index(reports_directory)?;
    Ok(WrittenReport { directory, headline_tables })
}
