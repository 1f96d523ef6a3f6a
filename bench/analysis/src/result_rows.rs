//! The rows of a results table: each variant of the suite, and the selected points of each sweep.

use std::collections::{BTreeMap, BTreeSet};

use shiftbench_core::SelectionCriterion;
use shiftbench_store::{Manifest, ManifestRow, ManifestRun};

use crate::{
    suite_results::{RecordedRun, SuiteResults},
    variant_selection::{RunGroup, VariantSelector},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowKind {
    /// A method as the suite configures it.
    Method,
    /// Another point of its sweep.
    SweepPoint,
    /// The point that this criterion selected for each task and seed.
    Selected(SelectionCriterion),
}

pub struct ResultRow<'a> {
    pub title: String,
    pub kind: RowKind,
    /// For a `Selected` row, the first variant of its method.
    pub variant: &'a ManifestRow,
    /// The index of the row that this one is compared with.
    pub baseline_index: usize,
    pub planned: Vec<&'a ManifestRun>,
    pub runs: Vec<&'a RecordedRun>,
}

impl ResultRow<'_> {
    /// Returns whether the row used no target labels and is not merely a sweep point.
    pub fn is_competing(&self) -> bool {
        !self.variant.upper_bound
            && !matches!(
                self.kind,
                RowKind::SweepPoint | RowKind::Selected(SelectionCriterion::Oracle)
            )
    }

    pub fn list_tasks(&self) -> BTreeSet<usize> {
        self.planned.iter().map(|run| run.task).collect()
    }
}

/// Returns the rows of the table whose checkpoints `table_criterion` selects. The trials of a
/// search have no rows.
pub fn build_result_rows(
    results: &SuiteResults,
    table_criterion: SelectionCriterion,
) -> Vec<ResultRow<'_>> {
    let manifest = &results.manifest;
    let mut variant_rows: Vec<ResultRow> = Vec::new();
    for variant in &manifest.rows {
        let kind = if variant.is_default { RowKind::Method } else { RowKind::SweepPoint };
        let title = variant.format_title();
        variant_rows.push(ResultRow {
            title,
            kind,
            variant,
            baseline_index: 0,
            planned: Vec::new(),
            runs: Vec::new(),
        });
    }
    for run in &manifest.runs {
        variant_rows[run.row].planned.push(run);
    }
    for run in &results.runs {
        variant_rows[run.planned.row].runs.push(run);
    }
    let selectors: Vec<VariantSelector> = list_variant_criteria(manifest, table_criterion)
        .into_iter()
        .map(|criterion| VariantSelector::new(results, criterion, table_criterion))
        .collect();

    let mut rows = Vec::new();
    for method_rows in variant_rows.chunk_by(|a, b| a.variant.label == b.variant.label) {
        let has_variants = method_rows.len() > 1 || manifest.imported;
        for row in method_rows {
            let is_search_trial = !row.variant.is_default && !row.variant.search_space.is_empty();
            if manifest.imported || is_search_trial {
                continue;
            }
            let suffix = if has_variants && row.variant.is_default { " (default)" } else { "" };
            rows.push(ResultRow {
                title: format!("{}{suffix}", row.title),
                planned: row.planned.clone(),
                runs: row.runs.clone(),
                ..*row
            });
        }
        if has_variants {
            rows.extend(
                selectors
                    .iter()
                    .map(|selector| build_selected_row(method_rows, selector, manifest.imported)),
            );
        }
    }
    for index in 0..rows.len() {
        rows[index].baseline_index = find_baseline(&rows, index);
    }
    rows
}

/// Returns the criteria that get a row of selected points.
fn list_variant_criteria(
    manifest: &Manifest,
    table_criterion: SelectionCriterion,
) -> Vec<SelectionCriterion> {
    if manifest.imported {
        return vec![table_criterion];
    }
    match (manifest.pick, table_criterion) {
        (Some(SelectionCriterion::Oracle), _) => vec![SelectionCriterion::Oracle],
        (Some(criterion), _) | (None, criterion @ SelectionCriterion::SourceValidation) => {
            vec![criterion, SelectionCriterion::Oracle]
        }
        (None, _) => vec![SelectionCriterion::Oracle],
    }
}

fn build_selected_row<'a>(
    method_rows: &[ResultRow<'a>],
    selector: &VariantSelector<'a>,
    is_imported: bool,
) -> ResultRow<'a> {
    let variant = method_rows[0].variant;
    let planned: Vec<&ManifestRun> =
        method_rows.iter().flat_map(|row| &row.planned).copied().collect();
    let mut candidates: BTreeMap<(usize, u64), RunGroup> = BTreeMap::new();
    for run in &planned {
        candidates.entry((run.task, run.seed)).or_default().planned_count += 1;
    }
    for run in method_rows.iter().flat_map(|row| &row.runs) {
        candidates.entry((run.planned.task, run.planned.seed)).or_default().recorded.push(run);
    }
    // Nothing is selected until every point has a record.
    let complete_groups = candidates.values().filter(|group| group.is_complete());
    let is_search = !variant.search_space.is_empty();
    let label = &variant.label;
    ResultRow {
        title: if is_imported {
            label.clone()
        } else {
            format!("{label} ({})", selector.criterion)
        },
        kind: RowKind::Selected(selector.criterion),
        variant,
        baseline_index: 0,
        planned,
        runs: complete_groups
            .filter_map(|group| selector.select_run(&group.recorded, is_search))
            .collect(),
    }
}

/// A selected row is compared with the baseline's row of the same criterion, so that both were
/// tuned. A row without a baseline is its own baseline.
fn find_baseline(rows: &[ResultRow], index: usize) -> usize {
    let row = &rows[index];
    let find_kind = |kind| {
        rows.iter()
            .position(|other| other.kind == kind && other.variant.label == row.variant.baseline)
    };
    if let RowKind::Selected(_) = row.kind
        && let Some(baseline_index) = find_kind(row.kind)
        && baseline_index != index
    {
        return baseline_index;
    }
    find_kind(RowKind::Method).unwrap_or(index)
}
