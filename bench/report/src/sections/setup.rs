//! The description of the protocol and of each method's hyperparameters.

use shiftbench_analysis::{RecordedRun, SuiteResults};
use shiftbench_config::{MethodTerm, Protocol};

use crate::{formatted_table::FormattedTable, page::Block};

pub(crate) fn build_setup_section(results: &SuiteResults) -> Vec<Block> {
    let mut blocks = vec![Block::Text(describe_protocol(results))];
    let caption = "Each method's settings on its first task. The records have them all.";
    let mut table =
        FormattedTable::new("settings", caption.into(), &["method", "settings", "training"]);
    table.text_columns = vec![1, 2];
    for (row_index, variant) in results.manifest.rows.iter().enumerate() {
        if variant.is_default
            && let Some(run) = results.runs.iter().find(|run| run.planned.row == row_index)
        {
            table.push_row([
                variant.label.clone(),
                describe_terms(run),
                describe_training(run).unwrap_or_default(),
            ]);
        }
    }
    if table.rows.iter().all(|row| row[2].text.is_empty()) {
        table.header.pop();
        for row in &mut table.rows {
            row.pop();
        }
    }
    if !table.rows.is_empty() {
        blocks.push(Block::Table(table));
    }
    blocks
}

fn describe_protocol(results: &SuiteResults) -> String {
    let manifest = &results.manifest;
    let protocol = match manifest.protocol {
        Protocol::Generalization => "Domain generalization: the target is not seen in training",
        Protocol::Adaptation => {
            "Unsupervised adaptation: the target is seen in training without its labels"
        }
    };
    let seeds = manifest.seeds.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    let pairing = if manifest.deterministic {
        "The methods draw no random numbers, so each cell is one run.".into()
    } else if manifest.imported {
        format!(
            "The seeds are DomainBed's trials {seeds}, each of which gives all methods the same splits."
        )
    } else {
        format!(
            "The seeds are {seeds}; for one seed all methods share their splits, initial weights and batches."
        )
    };
    let mut text = format!(
        "{protocol}. {pairing} {} of {} runs have a record.",
        results.runs.len(),
        manifest.runs.len()
    );
    if manifest.unscored.len() < manifest.tasks.len() {
        text += " The gain is the difference of a method's average from its baseline's, paired by seed. The worst \
                 column is the task with the lowest mean. Bold marks the best, leaving out upper bounds and the points of sweeps.";
    }
    text
}

/// Formats each term with those of its hyperparameters that are not disabled.
fn describe_terms(run: &RecordedRun) -> String {
    let mut terms: Vec<MethodTerm> = run.get_config_value("/terms").unwrap_or_default();
    terms.extend(run.get_config_value("/method"));
    let mut descriptions = Vec::new();
    for MethodTerm { name, hyperparameters } in terms {
        let mut values = Vec::new();
        for (key, value) in hyperparameters.as_object().into_iter().flatten() {
            if !value.is_null() && *value != false {
                values.push(format!(
                    "{key} {}",
                    value.to_string().trim_matches('"').trim_end_matches(".0")
                ));
            }
        }
        descriptions.push(if values.is_empty() {
            name
        } else {
            format!("{name} ({})", values.join(", "))
        });
    }
    descriptions.join(" + ")
}

/// Returns `None` for a run without a training loop.
fn describe_training(run: &RecordedRun) -> Option<String> {
    let get_text = |pointer: &str| run.get_config_value::<String>(pointer);
    let get_number = |pointer: &str| run.get_config_value::<f64>(pointer);
    let mut parts = Vec::new();
    if let (Some(architecture), Some(image_size)) =
        (get_text("/model/architecture"), get_number("/model/image_size"))
    {
        let prefix = if run.get_config_value("/model/frozen_features") == Some(true) {
            "frozen "
        } else {
            ""
        };
        parts.push(format!("{prefix}{architecture} at {image_size} px"));
    }
    parts.extend(get_text("/model/head").map(|head| format!("{head} head")));
    parts.push(format!(
        "{} steps of {} a domain",
        get_number("/train/steps")?,
        get_number("/train/batch_size")?
    ));
    parts.push(format!(
        "{} at {}",
        get_text("/train/optimiser")?,
        get_number("/train/learning_rate")?
    ));
    parts.extend(get_text("/train/swad").map(|mode| format!("SWAD ({mode})")));
    Some(parts.join(", "))
}
