//! Builds the manifest of a plan, which is all that a report knows about the suite.

use std::{collections::BTreeSet, path::Path};

use shiftbench_config::{MethodVariant, SuiteConfig, find_builtin_suite};
use shiftbench_data::TaskData;
use shiftbench_store::{Manifest, ManifestRow, ManifestRun, UnscoredTask};

use crate::{options::SuiteOptions, plan::Plan, planned_run::PlannedRun};

pub fn create_manifest(plan: &Plan, runs: &[PlannedRun], options: &SuiteOptions) -> Manifest {
    let suite = &plan.experiment.suite;
    let file_name = match find_builtin_suite(&options.suite) {
        Some(_) => String::new(),
        None => Path::new(&options.suite).file_name().unwrap_or_default().to_string_lossy().into(),
    };
    let list_domain_names =
        |data: &TaskData| data.subsets().map(|subset| subset.domain.name.clone()).collect();
    let (validation_runs, main_runs): (Vec<_>, Vec<_>) =
        runs.iter().partition(|run| run.held_out_source.is_some());
    let task_indices = 0..plan.tasks.len();
    Manifest {
        suite: suite.name.clone(),
        file: file_name,
        description: suite.description.clone(),
        featured: suite.featured.clone(),
        published: suite.published.clone(),
        profile: suite.profile.clone(),
        overrides: options.set.iter().map(|assignment| redact_path(assignment)).collect(),
        protocol: suite.protocol,
        selection: suite.selection,
        pick: suite.pick,
        on_images: suite.dataset.is_images(),
        rows: suite.rows.iter().map(|variant| describe_variant(variant, suite)).collect(),
        tasks: plan.tasks.iter().map(|data| data.task.name.clone()).collect(),
        task_domains: plan.tasks.iter().map(list_domain_names).collect(),
        partial_tasks: task_indices
            .clone()
            .filter(|&index| plan.tasks[index].task.partial)
            .collect(),
        unscored: task_indices
            .filter(|&index| !plan.tasks[index].has_labeled_target())
            .map(|index| describe_unscored_task(plan, index))
            .collect(),
        imported: false,
        seeds: suite.seeds.clone(),
        deterministic: suite.is_deterministic(),
        runs: main_runs.into_iter().map(describe_run).collect(),
        validation_runs: validation_runs.into_iter().map(describe_run).collect(),
    }
}

/// Replaces the value of a `--set` assignment with `…` if it contains a path.
fn redact_path(assignment: &str) -> String {
    match assignment.split_once('=') {
        Some((key, value)) if value.contains('/') => format!("{key}=…"),
        _ => assignment.into(),
    }
}

fn describe_unscored_task(plan: &Plan, task_index: usize) -> UnscoredTask {
    let mut unscored = UnscoredTask { task: task_index, samples: Vec::new(), ids: Vec::new() };
    if let Some(target) = &plan.tasks[task_index].target {
        for index in target.compute_record_order() {
            unscored.samples.push(plan.data.format_sample_name(&target.domain.samples[index]));
        }
        if let Some(loaded) = plan.data.tables.get(target.domain_index) {
            unscored.ids.clone_from(&loaded.table.ids);
        }
    }
    unscored
}

fn describe_variant(variant: &MethodVariant, suite: &SuiteConfig) -> ManifestRow {
    let terms = variant.list_configs().flat_map(|config| &config.terms);
    let method_names: BTreeSet<String> = terms.map(|term| term.name.clone()).collect();
    ManifestRow {
        label: variant.label.clone(),
        variant: variant.variant.clone(),
        is_default: variant.is_default,
        baseline: variant.baseline.clone(),
        methods: method_names.into_iter().collect(),
        deterministic: variant.is_deterministic() && !suite.is_deterministic(),
        upper_bound: variant.list_configs().any(|config| config.upper_bound),
        search_space: variant.search_space.clone(),
        claim: variant.claim,
    }
}

fn describe_run(run: &PlannedRun) -> ManifestRun {
    let cell = &run.cell;
    let overrides = cell.variant.get_overrides(&cell.task.name, cell.seed);
    let format_assignment = |dotted_key: &String| {
        let mut parts = dotted_key.split('.');
        let first_value = overrides?.get(parts.next()?)?;
        let value = parts.try_fold(first_value, |table, part| table.get(part))?;
        Some(format!("{dotted_key} = {value}"))
    };
    let assignments: Vec<String> =
        cell.variant.search_space.keys().filter_map(format_assignment).collect();
    ManifestRun {
        row: cell.method_index,
        task: cell.task_index,
        seed: cell.seed,
        identity: run.key.identity,
        run_id: run.id.clone(),
        sampled_values: assignments.join(", "),
    }
}
