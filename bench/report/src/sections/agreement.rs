//! The agreement between label-free rankings of methods and their ranking by accuracy.

use shiftbench_analysis::{
    MethodRanking, RankAgreement, RankedMethod, ScoredAccuracy, SuiteResults,
    compute_rank_agreement,
};
use shiftbench_core::{SelectionCriterion, compute_mean};

use crate::{formatted_table::FormattedTable, task_group::list_task_groups};

/// The rows of the committed reports' tables. `.ci/reports` collects them, and a test compares them.
const BUILTIN_AGREEMENT_CSV: &str = include_str!("../../agreement.csv");
const MIN_METHOD_COUNT: usize = 3;

fn create_empty_agreement_table(name: &str, subject: &str) -> FormattedTable {
    let caption = format!(
        "How well each label-free ranking of the methods agreed with their accuracy {subject}: the share of pairs of \
         methods in the right order, where chance gives 50%, and in brackets the points lost by taking the first in \
         place of the best. Means over tasks, of means over seeds."
    );
    let mut table = FormattedTable::new(name, caption, &["suite", "methods"]);
    table.header.extend(SelectionCriterion::LABEL_FREE.map(|criterion| criterion.to_string()));
    table.header.push("at random".into());
    table
}

pub(crate) fn build_builtin_agreement_table() -> FormattedTable {
    let mut table =
        create_empty_agreement_table("agreement-built-in", "on shiftbench's labelled suites");
    for record in csv::Reader::from_reader(BUILTIN_AGREEMENT_CSV.as_bytes()).records() {
        table.push_row(record.expect("agreement.csv is valid CSV").iter().map(String::from));
    }
    table
}

pub(crate) fn build_agreement_table(results: &SuiteResults) -> Option<FormattedTable> {
    let manifest = &results.manifest;
    let mut methods_by_task: Vec<Vec<RankedMethod>> = Vec::new();
    for task in list_task_groups(manifest).into_iter().flat_map(|group| group.tasks) {
        let mut methods = MethodRanking::new(results, task).methods;
        methods.retain(|method| {
            let mut required =
                SelectionCriterion::LABEL_FREE.iter().chain([&SelectionCriterion::Oracle]);
            method.variant.is_default
                && required.all(|criterion| method.scores.contains_key(criterion))
        });
        if methods.len() >= MIN_METHOD_COUNT {
            methods_by_task.push(methods);
        }
    }
    let max_method_count = methods_by_task.iter().map(Vec::len).max()?;

    let mut row =
        vec![format!("{} ({})", manifest.suite, manifest.profile), max_method_count.to_string()];
    // Without a criterion all scores are tied, which is equivalent to a random ranking.
    for criterion in SelectionCriterion::LABEL_FREE.map(Some).into_iter().chain([None]) {
        let score_method = |method: &RankedMethod| ScoredAccuracy {
            accuracy: method.scores[&SelectionCriterion::Oracle],
            score: criterion.map_or(0.0, |criterion| method.scores[&criterion]),
        };
        let agreements: Vec<RankAgreement> = methods_by_task
            .iter()
            .map(|methods| {
                compute_rank_agreement(&methods.iter().map(score_method).collect::<Vec<_>>())
            })
            .collect();
        let concordant_fraction =
            compute_mean(agreements.iter().map(|agreement| agreement.concordant_fraction));
        let regret = compute_mean(agreements.iter().map(|agreement| agreement.regret));
        row.push(format!("{:.0}% ({regret:.1})", 100.0 * concordant_fraction));
    }
    let mut table = create_empty_agreement_table("agreement", "here");
    table.push_row(row);
    Some(table)
}
