//! Lists the differences between two records.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use shiftbench_store::{RunOutcome, RunRecord};

pub struct FieldDifference {
    /// `data`, `weights`, `setting`, `code`, `platform` or `result`.
    pub category: &'static str,
    pub name: String,
    /// The value in each record; `None` if the record lacks the field.
    pub values: [Option<String>; 2],
}

/// The values of a record, by category and name.
type RecordFields = BTreeMap<(&'static str, String), String>;

pub fn diff_records(left: &RunRecord, right: &RunRecord) -> Result<Vec<FieldDifference>> {
    let left_fields = list_fields(left)?;
    let right_fields = list_fields(right)?;
    let keys: BTreeSet<_> = left_fields.keys().chain(right_fields.keys()).collect();
    let mut differences = Vec::new();
    for key @ (category, name) in keys {
        let values = [left_fields.get(key).cloned(), right_fields.get(key).cloned()];
        if values[0] != values[1] {
            differences.push(FieldDifference { category, name: name.clone(), values });
        }
    }
    Ok(differences)
}

fn list_fields(record: &RunRecord) -> Result<RecordFields> {
    let mut fields = RecordFields::new();
    for (name, value) in flatten_json("", &record.config) {
        let category = match name.as_str() {
            "model.weights" => "weights",
            _ if name.starts_with("data.") && !name.starts_with("data.preprocess") => "data",
            _ => "setting",
        };
        fields.insert((category, name), value);
    }
    for (name, value) in flatten_json("", &serde_json::to_value(&record.key.platform)?) {
        fields.insert(("platform", name), value);
    }
    fields.insert(("code", "fingerprint".into()), record.key.code.to_short_hex());
    for (component, revision) in &record.revisions {
        fields.insert(("code", format!("revision of {component}")), revision.to_string());
    }
    match &record.outcome {
        RunOutcome::Failed(failure) => {
            fields.insert(("result", "failure".into()), failure.cause.clone());
        }
        RunOutcome::Ok(output) => {
            fields.insert(("result", "digest".into()), output.digest.to_short_hex());
            if let Some(accuracy) = output.checkpoints.last().and_then(|last| last.target.accuracy)
            {
                fields.insert(("result", "last accuracy".into()), format!("{accuracy:.2}"));
            }
        }
    }
    Ok(fields)
}

/// Returns the leaves of `value` by dotted path. A method's path has its name, as in `--set`.
fn flatten_json(path: &str, value: &Value) -> Vec<(String, String)> {
    let join_path = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
    if let Some(method) = value["name"].as_str() {
        let method_path = format!("method.{method}");
        let mut leaves = flatten_json(&method_path, &value["settings"]);
        leaves.push((method_path, "present".into()));
        return leaves;
    }
    match value {
        Value::Object(table) => {
            table.iter().flat_map(|(key, value)| flatten_json(&join_path(key), value)).collect()
        }
        Value::Array(list) if path.ends_with("sources") || path == "terms" => list
            .iter()
            .enumerate()
            .flat_map(|(index, value)| flatten_json(&join_path(&index.to_string()), value))
            .collect(),
        Value::String(text) => vec![(path.into(), text.clone())],
        other => vec![(path.into(), other.to_string())],
    }
}
