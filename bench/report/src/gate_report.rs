//! Renders the verdict of the accuracy gate.

use std::path::Path;

use anyhow::Result;
use minijinja::context;
use shiftbench_analysis::GateVerdict;
use shiftbench_core::{find_min_max, write_atomically};

use crate::{
    formatted_table::{FormattedTable, MISSING_VALUE},
    page::load_templates,
};

/// Writes `check.md` and `check.xml` into `directory`, and returns the table.
pub fn write_gate_report(
    verdict: &GateVerdict,
    title: &str,
    directory: &Path,
) -> Result<FormattedTable> {
    let table = format_verdict(verdict, title);
    let templates = load_templates()?;
    let status = if verdict.has_passed() { "passed" } else { "failed" };
    let markdown = templates.get_template("table.md")?.render(context! { table })?;
    write_atomically(
        &directory.join("check.md"),
        format!("### Accuracy gate: {status}\n\n{markdown}"),
    )?;

    let failures = verdict.cases.iter().filter(|case| !case.faults.is_empty()).count();
    let junit = templates
        .get_template("junit.xml")?
        .render(context! { name => title, failures, cases => verdict.cases })?;
    write_atomically(&directory.join("check.xml"), junit)?;
    Ok(table)
}

pub fn format_verdict(verdict: &GateVerdict, title: &str) -> FormattedTable {
    let caption = format!(
        "{title}: accuracy (%) at the last step against the baseline, as means over tasks and seeds."
    );
    let header = ["method", "baseline", "now", "change", "detectable drop", "same bits", "verdict"];
    let mut table = FormattedTable::new("check", caption, &header);
    table.text_columns = vec![6];
    for method in &verdict.methods {
        let expected = method.expected_accuracy;
        table.push_row([
            method.method.clone(),
            format!("{expected:.2}"),
            method.actual_accuracy.map_or(MISSING_VALUE.into(), |actual| format!("{actual:.2}")),
            method
                .actual_accuracy
                .map_or(MISSING_VALUE.into(), |actual| format!("{:+.2}", actual - expected)),
            format!("{:.2}", method.tolerance),
            format!("{} of {}", method.identical_run_count, method.run_count),
            if method.has_passed { "pass" } else { "FAIL" }.into(),
        ]);
    }
    if let Some([min, max]) = find_min_max(verdict.methods.iter().map(|method| method.tolerance)) {
        table.notes.push(format!("The smallest drop in a method's mean that this gate detects is {min:.2} to {max:.2} points, by method."));
    }
    if verdict.changed_run_count > 0 && !verdict.requires_identical_digests {
        table.notes.push(format!(
            "Notice: the bits of {} runs changed, as they do on another platform.",
            verdict.changed_run_count
        ));
    }
    for case in &verdict.cases {
        for fault in &case.faults {
            table.notes.push(format!("FAIL {}, {}: {fault}", case.method, case.name));
        }
    }
    table
}
