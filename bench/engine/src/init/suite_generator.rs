//! Generates the text of a suite for a user's data.

use std::{collections::BTreeSet, fmt, fmt::Write, fs, path::Path};

use anyhow::{Context, Result, ensure};
use shiftbench_config::{MethodSchema, SuiteFile, TaskSelection};
use shiftbench_data::{DataStorage, RunSplits, SuiteData, TaskData};
use tracing::warn;

use crate::init::{
    dataset_table::infer_dataset_table,
    names::{format_toml_list, quote_toml},
};

/// With more domains, one task per domain would take too long for a first run.
const MAX_TASK_COUNT: usize = 12;
/// With more samples, the nearest-neighbor methods would take too long for a first run.
const MAX_SHALLOW_SAMPLE_COUNT: usize = 20_000;
const DEFAULT_HOLDOUT: f64 = 0.2;

/// `image_root` is the directory that the paths in image lists are relative to, if it is known.
pub fn generate_suite(
    data_path: &Path,
    image_root: Option<&Path>,
    storage: &DataStorage,
    methods: &[MethodSchema],
) -> Result<String> {
    let path = fs::canonicalize(data_path)
        .with_context(|| format!("cannot read {}", data_path.display()))?;
    let dataset_table = infer_dataset_table(&path, image_root, storage)?;
    // Load the data as `bench` will, so that any error in it is reported now.
    let trial_text = format!(
        "name = 'trial'\nprotocol = 'adaptation'\ntasks = 'all'\nmethod = [{{ name = 'erm' }}]\n{dataset_table}"
    );
    let suite = SuiteFile::parse(Path::new("init"), &trial_text, &[])?
        .resolve_profile("default", methods)?;
    let data = SuiteData::load(&suite.dataset, storage)
        .with_context(|| format!("the data was taken to be\n\n{dataset_table}\nbut"))?;
    storage.progress.finish_stage();
    format_suite(&path, &dataset_table, &data)
}

fn format_suite(path: &Path, dataset_table: &str, data: &SuiteData) -> Result<String> {
    let (tasks, task_lines) = select_tasks(data)?;
    let is_images = data.tables.is_empty();
    let has_multiple_sources = tasks.iter().all(|data| data.sources.len() > 1);
    let has_unlabeled_domain = !data.list_unlabeled_domains().is_empty();
    let is_adaptation =
        tasks[0].target.is_some() && (!is_images || has_unlabeled_domain || !has_multiple_sources);

    let mut text = String::from(
        "# Save this as a .toml file, and run `shiftbench bench` on it. The data has:\n",
    );
    for domain in &data.dataset.domains {
        let labels = match BTreeSet::from_iter(domain.labels()).len() {
            0 => "without labels".into(),
            class_count => format!("of {class_count} classes"),
        };
        writeln!(
            text,
            "#   {}: {} samples {labels}",
            quote_toml(&domain.name),
            domain.samples.len()
        )?;
    }
    writeln!(text, "name = \"{}\"", derive_suite_name(path))?;
    text += "# \"adaptation\" sees the target without its labels; \"generalization\" does not see it.\n";
    writeln!(
        text,
        "protocol = \"{}\"",
        if is_adaptation { "adaptation" } else { "generalization" }
    )?;
    writeln!(text, "{task_lines}\nseeds = [0, 1, 2]\n\n{dataset_table}")?;
    if is_images {
        text += "[model]\nbackbone = \"resnet18\"\n\
                 # Only a head trains, which takes minutes on a CPU. `--profile fine-tune` trains it all.\n\
                 frozen_features = true\n\n";
    }
    let can_hold_out =
        tasks.iter().all(|data| RunSplits::new(data, DEFAULT_HOLDOUT, false, 0).is_ok());
    let holdout = if can_hold_out { DEFAULT_HOLDOUT } else { 0.0 };
    text += "[train]\nsteps = 300\nbatch_size = 32  # per domain\nlearning_rate = 1e-3\nschedule = \"cosine\"\n";
    writeln!(text, "holdout = {holdout:?}  # the fraction of each source kept for validation")?;
    write_methods(&mut text, data, is_adaptation, has_multiple_sources)?;
    if is_images {
        text += "\n[profile.fine-tune]\nmodel = { frozen_features = false, image_size = 128 }\n\
                 train = { steps = 200, batch_size = 16, learning_rate = 1e-4 }\n";
    }
    Ok(text)
}

fn write_methods(
    text: &mut String,
    data: &SuiteData,
    is_adaptation: bool,
    has_multiple_sources: bool,
) -> fmt::Result {
    text.push_str("\n# The first method is the baseline. `shiftbench list` shows the others.\n[[method]]\nname = \"erm\"\n");
    let deep_methods: &[&str] = match (is_adaptation, has_multiple_sources) {
        (true, _) => &["cfl", "mcc"],
        (false, true) => &["cfl", "groupdro"],
        (false, false) => &[],
    };
    for name in deep_methods {
        writeln!(text, "\n[[method]]\nname = \"{name}\"")?;
    }
    let domains = &data.dataset.domains;
    let sample_count: usize = domains.iter().map(|domain| domain.samples.len()).sum();
    if is_adaptation
        && sample_count <= MAX_SHALLOW_SAMPLE_COUNT
        && let Some(first) = data.tables.first()
    {
        text.push_str("\n[[method]]\nname = \"nn\"\n");
        let dim = (first.table.feature_dim / 2).min(sample_count / domains.len() / 4).min(20);
        if dim > 1 {
            writeln!(
                text,
                "\n[[method]]\nname = \"jda\"\nkernel = \"primal\"\ndim = {dim}\nbaseline = \"nn\""
            )?;
        }
    }
    Ok(())
}

fn derive_suite_name(path: &Path) -> String {
    const MAX_LENGTH: usize = 24;
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let words = stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    ["my"].into_iter().chain(words).collect::<Vec<_>>().join("-").chars().take(MAX_LENGTH).collect()
}

/// Returns the tasks that can run on `data`, and the lines of the suite that declare them.
fn select_tasks(data: &SuiteData) -> Result<(Vec<TaskData>, String)> {
    let names = data.list_domain_names();
    let unlabeled_indices = data.list_unlabeled_domains();
    let (selection, keyword_lines) = if names.len() == 1 || !unlabeled_indices.is_empty() {
        (
            TaskSelection::All,
            "# Trains on every labelled domain, and predicts any other.\ntasks = \"all\"",
        )
    } else {
        (
            TaskSelection::LeaveOneOut,
            "# Each domain is the target once. To deploy, \"all\" trains on every domain.\ntasks = \"leave-one-out\"",
        )
    };
    let mut tasks = Vec::new();
    let mut warnings = Vec::new();
    for task in selection.create_tasks(&names, &unlabeled_indices, false)? {
        if tasks.len() == MAX_TASK_COUNT {
            warnings.push(format!("Only the first {MAX_TASK_COUNT} targets are listed."));
            break;
        }
        match data.select_task_data(task, &BTreeSet::new()) {
            Ok(task_data) => tasks.push(task_data),
            Err(error) => {
                warnings.push(format!("Left out: {error:#}").replace(char::is_control, " "))
            }
        }
    }
    ensure!(!tasks.is_empty(), "no task can be run on this data.\n{}", warnings.join("\n"));
    if warnings.is_empty() {
        return Ok((tasks, keyword_lines.into()));
    }

    let mut lines = String::new();
    for warning in warnings {
        warn!("{warning}");
        writeln!(lines, "# {warning}")?;
    }
    lines += "tasks = [\n";
    for TaskData { task, .. } in &tasks {
        let Some(target) = task.target else { continue };
        let sources = format_toml_list(task.sources.iter().map(|&source| names[source]));
        writeln!(lines, "  {{ sources = {sources}, target = {} }},", quote_toml(names[target]))?;
    }
    Ok((tasks, lines + "]"))
}
