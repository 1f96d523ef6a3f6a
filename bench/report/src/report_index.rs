//! Writes the list of all reports.

use std::path::Path;

use anyhow::Result;
use shiftbench_core::write_atomically;
use walkdir::WalkDir;

use crate::escape::escape_markdown;

/// Writes `README.md` in `reports_directory`, with one link per report.
pub(crate) fn write_report_index(reports_directory: &Path) -> Result<()> {
    let mut text = String::from("# Reports\n\n");
    for entry in WalkDir::new(reports_directory).min_depth(3).max_depth(4).sort_by_file_name() {
        let path = entry?.into_path();
        if path.ends_with("report.tex") {
            let directory =
                path.strip_prefix(reports_directory)?.parent().unwrap_or(&path).to_string_lossy();
            let title = escape_markdown(&directory.replace('/', ", "));
            text += &format!("- [{title}](<{directory}/README.md>)\n");
        }
    }
    write_atomically(&reports_directory.join("README.md"), text)
}
