//! Parses a suite's `[[method]]` tables into rows.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use shiftbench_core::format_unknown_name_error;
use toml::Spanned;

use crate::{
    document::{SuiteDocument, TomlNode, create_empty_table},
    external_program::ExternalProgramConfig,
    method_variant::{MethodVariant, OverrideScope, SweepClaim},
    variant_expander::{VariantExpander, get_method_name},
};

pub(crate) struct MethodListParser<'a> {
    pub document: &'a SuiteDocument,
    pub variant_expander: VariantExpander<'a>,
}

impl<'a> MethodListParser<'a> {
    pub fn parse_rows(&self, list: &TomlNode<'a>) -> Result<Vec<MethodVariant>> {
        let document = self.document;
        let mut rows: Vec<MethodVariant> = Vec::new();
        let mut labels = Vec::new();
        let mut baselines = Vec::new();
        for mut table in document.get_array(list)? {
            let is_enabled = document.take_and_deserialize(&mut table, "enabled")?.unwrap_or(true);
            let variants = self.parse_method(table.clone(), rows.first())?;
            let label = variants[0].label.clone();
            if labels.contains(&label) {
                let message = format!("two methods are called `{label}`; give one a `label`");
                return Err(document.create_error(table.span(), message));
            }
            if is_enabled {
                let baseline_span = table.get_ref().get("baseline").unwrap_or(&table).span();
                baselines.push((variants[0].baseline.clone(), baseline_span));
                labels.push(label);
                rows.extend(variants);
            }
        }
        for (baseline, span) in baselines {
            if !labels.contains(&baseline) {
                let valid_labels = labels.iter().map(String::as_str);
                let message = format_unknown_name_error("baseline", &baseline, valid_labels);
                return Err(document.create_error(span, message));
            }
        }
        Ok(rows)
    }

    /// Returns the variants of one method. The default baseline is the label of `first_row`.
    fn parse_method(
        &self,
        mut table: TomlNode<'a>,
        first_row: Option<&MethodVariant>,
    ) -> Result<Vec<MethodVariant>> {
        let name = get_method_name(&table).unwrap_or(ExternalProgramConfig::NAME).to_owned();
        let label = self.take_label(&mut table, "label")?.unwrap_or(name);
        let default_baseline = first_row.map_or(&label, |row| &row.label).clone();
        let baseline = self.take_label(&mut table, "baseline")?.unwrap_or(default_baseline);
        let claim: Option<Spanned<SweepClaim>> =
            self.document.take_and_deserialize(&mut table, "claim")?;
        if let Some(claim) = &claim
            && table.get_ref().get("sweep").is_none()
        {
            let message = "`claim` requires a `sweep`, and this method has none";
            return Err(self.document.create_error(claim.span(), message));
        }

        let mut points_by_scope = BTreeMap::new();
        let mut search_space = BTreeMap::new();
        for (scope, table) in self.expand_scopes(table)? {
            let (points, scope_search_space) = self.variant_expander.expand_method(table)?;
            if scope == OverrideScope::AllRuns {
                search_space = scope_search_space;
            }
            points_by_scope.insert(scope, points);
        }

        let mut variants = Vec::new();
        let mut seen_names = HashSet::new();
        for name in points_by_scope.values().flatten().map(|point| &point.name) {
            if !seen_names.insert(name) {
                continue;
            }
            let mut points = BTreeMap::new();
            for (scope, scope_points) in &points_by_scope {
                let point = scope_points.iter().find(|point| point.name == *name);
                points.insert(scope.clone(), point.cloned());
            }
            variants.push(MethodVariant {
                label: label.clone(),
                variant: name.clone(),
                is_default: name.is_empty(),
                baseline: baseline.clone(),
                search_space: search_space.clone(),
                claim: claim.as_ref().map(|claim| *claim.get_ref()),
                points,
            });
        }

        // A sweep point that equals the method as written replaces it.
        if search_space.is_empty()
            && let Some(index) =
                (1..variants.len()).find(|&index| variants[index].has_same_configs(&variants[0]))
        {
            variants[index].is_default = true;
            variants.remove(0);
        }
        Ok(variants)
    }

    /// Returns the method's table, and a merged copy for each entry of `per_task` and `per_run`.
    fn expand_scopes(
        &self,
        mut table: TomlNode<'a>,
    ) -> Result<BTreeMap<OverrideScope, TomlNode<'a>>> {
        let document = self.document;
        let list_entries = |node: Option<TomlNode<'a>>| {
            document.get_table_mut(&mut node.unwrap_or_else(create_empty_table)).map(std::mem::take)
        };
        let per_task = list_entries(document.take_key(&mut table, "per_task")?)?;
        let per_run = list_entries(document.take_key(&mut table, "per_run")?)?;

        let mut tables = BTreeMap::new();
        for (task, layer) in per_task {
            let mut merged = table.clone();
            document.merge_into(&mut merged, layer)?;
            tables.insert(OverrideScope::Task(task.into_inner().into()), merged);
        }
        for (task, seeds) in per_run {
            let task = String::from(task.into_inner());
            for (seed_key, layer) in list_entries(Some(seeds))? {
                let Ok(seed) = seed_key.get_ref().parse() else {
                    let message = "expected a seed, as in per_run.sketch.0.lambda = 1";
                    return Err(document.create_error(seed_key.span(), message));
                };
                let mut merged =
                    tables.get(&OverrideScope::Task(task.clone())).unwrap_or(&table).clone();
                document.merge_into(&mut merged, layer)?;
                tables.insert(OverrideScope::Run { task: task.clone(), seed }, merged);
            }
        }
        tables.insert(OverrideScope::AllRuns, table);
        Ok(tables)
    }

    fn take_label(&self, table: &mut TomlNode<'a>, key: &str) -> Result<Option<String>> {
        let label: Option<Spanned<String>> = self.document.take_and_deserialize(table, key)?;
        let Some(label) = label else { return Ok(None) };
        let text = label.get_ref();
        // `--only` splits its conditions at commas and trims them.
        if text.is_empty()
            || text.trim() != text
            || text.contains(|c: char| c == ',' || c.is_control())
        {
            let message = "a label is one line of text without commas or outer spaces";
            return Err(self.document.create_error(label.span(), message));
        }
        Ok(Some(label.into_inner()))
    }
}
