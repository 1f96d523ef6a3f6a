//! Assembles a suite's page, in the order of a paper's experiments section.

use shiftbench_analysis::{MethodRanking, SuiteResults};

use crate::{
    formatted_table::FormattedTable,
    page::{Block, Page, Section},
    results_table::ResultsTable,
    sections::{
        ablations::build_ablation_section,
        accuracy::{build_oracle_regret_table, plot_accuracy_by_task},
        agreement::build_agreement_table,
        classes::{build_balanced_accuracy_table, build_per_class_blocks},
        comparisons::build_comparisons,
        detail_focus::DetailFocus,
        features::plot_features,
        provenance::{build_cell_details, build_provenance_section},
        published::build_published_section,
        search::{build_search_space_table, build_winners_table},
        setup::build_setup_section,
        training::plot_training,
        unscored::build_unscored_section,
    },
};

/// Returns the page and the tables for the terminal.
pub(crate) fn build_suite_page(
    results: &SuiteResults,
    tables: &[ResultsTable],
    rankings: &[MethodRanking],
) -> (Page, Vec<FormattedTable>) {
    let manifest = &results.manifest;
    let (main_tables, other_tables): (Vec<&ResultsTable>, Vec<&ResultsTable>) =
        tables.iter().partition(|table| table.criterion == manifest.selection);

    let mut headline_tables = Vec::new();
    let mut result_blocks = Vec::new();
    for table in &main_tables {
        headline_tables.push(table.formatted.clone());
        result_blocks.push(Block::Table(table.formatted.clone()));
        result_blocks.push(Block::Figure(plot_accuracy_by_task(table)));
    }
    if let Some((verdicts, figure)) = build_comparisons(&main_tables) {
        result_blocks.push(Block::Table(verdicts.clone()));
        if let Some(figure) = figure {
            headline_tables.push(verdicts);
            result_blocks.push(Block::Figure(figure));
        }
    }
    if manifest.imported {
        headline_tables.extend(other_tables.iter().map(|table| table.formatted.clone()));
    }
    let winner_tables: Vec<FormattedTable> =
        main_tables.iter().filter_map(|table| build_winners_table(table)).collect();
    if manifest.pick.is_some() {
        headline_tables.extend(winner_tables.iter().cloned());
    }
    let (unscored_blocks, ranking_tables) = build_unscored_section(results, rankings);
    headline_tables.extend(ranking_tables);

    let search_tables = build_search_space_table(manifest).into_iter().chain(winner_tables);
    let mut criterion_tables: Vec<FormattedTable> =
        main_tables.iter().filter_map(|table| build_oracle_regret_table(table, tables)).collect();
    criterion_tables.extend(other_tables.iter().map(|table| table.formatted.clone()));
    criterion_tables.extend(build_agreement_table(results));

    let focus = main_tables.last().and_then(|table| DetailFocus::new(table));
    let mut class_blocks: Vec<Block> = main_tables
        .iter()
        .filter_map(|table| build_balanced_accuracy_table(table))
        .map(Block::Table)
        .collect();
    class_blocks.extend(focus.iter().flat_map(build_per_class_blocks));

    let sections = [
        ("Set-up", build_setup_section(results)),
        ("Results", result_blocks),
        ("Without target labels", unscored_blocks),
        (
            "Published figures",
            main_tables.first().map(|table| build_published_section(table)).unwrap_or_default(),
        ),
        ("Ablations", main_tables.iter().flat_map(|table| build_ablation_section(table)).collect()),
        ("Picked settings", search_tables.map(Block::Table).collect()),
        ("Other selection rules", criterion_tables.into_iter().map(Block::Table).collect()),
        ("Classes", class_blocks),
        ("Training", focus.iter().flat_map(plot_training).map(Block::Figure).collect()),
        ("Features", focus.iter().flat_map(plot_features).map(Block::Figure).collect()),
        ("Provenance", build_provenance_section(results)),
    ];
    let page = Page {
        title: format!("{} ({})", manifest.suite, manifest.profile),
        summary: manifest.description.clone(),
        sections: sections.into_iter().map(|(title, blocks)| Section { title, blocks }).collect(),
        details: main_tables.iter().flat_map(|table| build_cell_details(table)).collect(),
    };
    (page, headline_tables)
}
