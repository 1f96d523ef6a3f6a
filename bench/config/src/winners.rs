//! Rewrites a suite with its sweeps and searches replaced by the selected hyperparameters.

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::{method_variant::MethodVariant, suite_file::SuiteFile};

/// The variant that was selected for one task and seed.
pub struct SelectedVariant<'a> {
    pub row: &'a MethodVariant,
    pub task: &'a str,
    pub seed: u64,
}

impl SuiteFile {
    /// Returns the TOML of a suite without profiles, whose runs are those of `winners`.
    pub fn format_with_winners(
        &self,
        profile: &str,
        winners: &[SelectedVariant],
    ) -> Result<String> {
        let root = self.merge_profile(profile, self.document.parse_overrides()?)?;
        let mut suite: Table = self.document.deserialize_node(root, &[])?;
        suite.insert("name".into(), format!("{}-winners", self.read_name()?).into());
        suite.retain(|key, _| key != "search" && key != "pick");
        // A `root` from a `--set` replaces the data set's name.
        if let Some(dataset) =
            suite["dataset"].as_table_mut().filter(|table| table.contains_key("root"))
        {
            dataset.retain(|key, _| !["name", "sha256", "sources"].contains(&key));
        }
        for method in
            suite["method"].as_array_mut().into_iter().flatten().filter_map(Value::as_table_mut)
        {
            method.retain(|key, _| !["sweep", "search", "claim"].contains(&key));
            let tasks = method.get_mut("per_task").and_then(Value::as_table_mut);
            for layer in tasks.into_iter().flatten().filter_map(|(_, layer)| layer.as_table_mut()) {
                layer.retain(|key, _| key != "sweep" && key != "search");
            }
            let label = method.get("label").unwrap_or(&method["name"]).clone();
            for SelectedVariant { row, task, seed } in
                winners.iter().filter(|winner| Some(&*winner.row.label) == label.as_str())
            {
                let values = row.get_overrides(task, *seed).context("the winner is planned")?;
                merge_tables(
                    ["per_run", task, &seed.to_string()]
                        .into_iter()
                        .fold(&mut *method, get_or_insert_table),
                    values,
                );
            }
        }
        Ok(toml::to_string(&suite)?)
    }
}

fn get_or_insert_table<'a>(table: &'a mut Table, key: &str) -> &'a mut Table {
    table
        .entry(key)
        .or_insert_with(|| Table::new().into())
        .as_table_mut()
        .expect("the suite was checked")
}

fn merge_tables(base: &mut Table, layer: &Table) {
    for (key, value) in layer {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(layer)) => merge_tables(base, layer),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}
