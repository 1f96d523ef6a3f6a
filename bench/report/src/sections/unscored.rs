//! Tasks that have no accuracy, because their target is unlabeled or absent.

use shiftbench_analysis::{MethodRanking, RankedMethod, RecordOrigin, SuiteResults};
use shiftbench_core::SelectionCriterion;
use shiftbench_store::Manifest;

use crate::{
    csv_output::PREDICTIONS_FILE,
    formatted_table::{FormattedTable, MISSING_VALUE},
    page::Block,
    sections::agreement::build_builtin_agreement_table,
    table_notes::OTHER_CODE_NOTE,
};

/// Returns the section, and its tables for the terminal.
pub(crate) fn build_unscored_section(
    results: &SuiteResults,
    rankings: &[MethodRanking],
) -> (Vec<Block>, Vec<FormattedTable>) {
    let mut tables: Vec<FormattedTable> = rankings
        .iter()
        .zip(1..)
        .map(|(ranking, number)| build_ranking_table(&results.manifest, ranking, number))
        .collect();
    let mut blocks = Vec::new();
    if results.manifest.unscored.iter().any(|task| !task.samples.is_empty()) {
        tables.push(build_builtin_agreement_table());
        blocks.push(Block::Text(format!(
            "{PREDICTIONS_FILE} has the predictions of each task's first run below, and the directory predictions has every run's."
        )));
    }
    blocks.extend(tables.iter().cloned().map(Block::Table));
    (blocks, tables)
}

fn build_ranking_table(
    manifest: &Manifest,
    ranking: &MethodRanking,
    table_number: usize,
) -> FormattedTable {
    let methods = &ranking.methods;
    let order = ranking
        .criterion
        .map_or("in the suite's order".into(), |criterion| format!("ranked by {criterion}"));
    let caption = format!(
        "{}, profile {}, task {}: there is no target label, and so no accuracy. The methods are {order}, with each \
         score's own rank in brackets. Selection: {}. Means over the seeds, without error bars.",
        manifest.suite, manifest.profile, manifest.tasks[ranking.task_index], manifest.selection
    );
    let mut criteria = SelectionCriterion::LABEL_FREE.to_vec();
    criteria.push(SelectionCriterion::SourceValidation);
    criteria.retain(|criterion| methods.iter().any(|method| method.scores.contains_key(criterion)));

    let mut table = FormattedTable::new(format!("ranking-{table_number}"), caption, &["method"]);
    table.header.extend(criteria.iter().map(SelectionCriterion::to_string));
    table.header.extend(["seeds".into(), "first run".into()]);
    table.text_columns = vec![criteria.len() + 2];
    table.notes.push("`shiftbench export RUN` writes a run's model".into());
    for method in methods {
        let mut cells = vec![method.variant.format_title()];
        cells.extend(
            criteria.iter().map(|&criterion| format_ranked_score(method, criterion, methods)),
        );
        cells.push(if method.variant.deterministic { 1 } else { method.runs.len() }.to_string());
        if method.runs.iter().any(|run| run.has_failed()) {
            cells.push("failed".into());
        } else if method.runs.iter().any(|run| run.origin == RecordOrigin::OtherCode) {
            cells.push(method.runs[0].record.key.run_id() + "†");
            table.notes.push(OTHER_CODE_NOTE.into());
        } else {
            cells.push(method.runs[0].record.key.run_id());
        }
        table.push_row(cells);
    }
    table.notes.dedup();
    let shallow_count = methods.iter().filter(|method| method.variant.deterministic).count();
    if shallow_count > 0 && shallow_count < methods.len() {
        table.notes.push("A subspace method's probabilities are made from distances, so its scores are not on a network's scale".into());
    }
    table
}

fn format_ranked_score(
    method: &RankedMethod,
    criterion: SelectionCriterion,
    all_methods: &[RankedMethod],
) -> String {
    let Some(score) = method.scores.get(&criterion) else { return MISSING_VALUE.into() };
    let better_count = all_methods
        .iter()
        .filter_map(|other| other.scores.get(&criterion))
        .filter(|other| *other > score)
        .count();
    let decimals = if criterion == SelectionCriterion::SourceValidation { 1 } else { 3 };
    // The score of the entropy criterion is the negative entropy.
    format!("{:.decimals$} ({})", score.abs(), better_count + 1)
}
