//! Tasks: which domains are trained on, and which one is scored.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, de,
    de::{SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use shiftbench_core::format_unknown_name_error;

use crate::inline_schema::{generate_inline_schema, impl_json_schema};

/// Each task holds a copy of its sample list, so the count is limited.
const MAX_TASK_COUNT: usize = 1000;

/// The suite's `tasks` key.
#[derive(Clone, Debug, PartialEq)]
pub enum TaskSelection {
    LeaveOneOut,
    Pairs,
    /// Every labelled domain is a source.
    All,
    Listed(Vec<ListedTask>),
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListedTask {
    sources: Vec<String>,
    target: String,
    /// Whether the target keeps only `target_classes`. The default is true if the suite has them.
    partial: Option<bool>,
}

/// A task whose domains are indices into the data set's.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub name: String,
    /// In ascending order, regardless of the order in the suite.
    pub sources: Vec<usize>,
    /// None for a model that is only trained.
    pub target: Option<usize>,
    /// The target keeps only the suite's `target_classes`.
    pub partial: bool,
}

impl Task {
    /// Returns one task per source, with that source as the target and the others as sources.
    pub fn create_validation_tasks(&self) -> Result<Vec<Self>> {
        ensure!(
            self.sources.len() > 1,
            "task {}: domain-validation takes two or more sources",
            self.name
        );
        let create_task = |&target: &usize| {
            let sources = self.sources.iter().copied().filter(|&source| source != target).collect();
            Self { name: self.name.clone(), sources, target: Some(target), partial: self.partial }
        };
        Ok(self.sources.iter().map(create_task).collect())
    }
}

impl TaskSelection {
    /// Returns the tasks over `domains`. The `unlabeled_indices` can only be targets.
    pub fn create_tasks(
        &self,
        domains: &[&str],
        unlabeled_indices: &[usize],
        has_target_classes: bool,
    ) -> Result<Vec<Task>> {
        ensure!(
            domains.len() >= 2 || *self == Self::All,
            "a task needs two domains, and the data has only: {}; tasks = \"all\" trains without a target",
            domains.join(", ")
        );
        let labeled_indices: Vec<usize> =
            (0..domains.len()).filter(|index| !unlabeled_indices.contains(index)).collect();
        ensure!(!labeled_indices.is_empty(), "no domain has labels to train on");

        let mut tasks = Vec::new();
        let mut add_task = |name: String, sources: Vec<usize>, target: Option<usize>| {
            ensure!(
                tasks.len() < MAX_TASK_COUNT,
                "{} domains give more than the limit of {MAX_TASK_COUNT} tasks; list the tasks explicitly",
                domains.len()
            );
            tasks.push(Task {
                name,
                sources,
                target,
                partial: has_target_classes && target.is_some(),
            });
            Ok(())
        };
        match self {
            Self::LeaveOneOut => {
                for (target, &name) in domains.iter().enumerate() {
                    let mut sources = labeled_indices.clone();
                    sources.retain(|&source| source != target);
                    if !sources.is_empty() {
                        add_task(name.into(), sources, Some(target))?;
                    }
                }
            }
            Self::Pairs => {
                for &source in &labeled_indices {
                    for target in (0..domains.len()).filter(|&target| target != source) {
                        add_task(
                            format_task_name(domains, &[source], target),
                            vec![source],
                            Some(target),
                        )?;
                    }
                }
            }
            Self::All if unlabeled_indices.is_empty() => {
                add_task("all".into(), labeled_indices, None)?
            }
            Self::All => {
                for &target in unlabeled_indices {
                    add_task(
                        format!("all->{}", domains[target]),
                        labeled_indices.clone(),
                        Some(target),
                    )?;
                }
            }
            Self::Listed(listed) => {
                ensure!(
                    listed.len() <= MAX_TASK_COUNT,
                    "tasks: the limit is {MAX_TASK_COUNT} tasks"
                );
                tasks = create_listed_tasks(listed, domains, has_target_classes)?;
            }
        }
        for &source in tasks.iter().flat_map(|task| &task.sources) {
            ensure!(
                !unlabeled_indices.contains(&source),
                "tasks: `{}` has no labels, so it cannot be a source",
                domains[source]
            );
        }
        Ok(tasks)
    }
}

fn format_task_name(domains: &[&str], sources: &[usize], target: usize) -> String {
    let names: Vec<&str> = sources.iter().map(|&source| domains[source]).collect();
    format!("{}->{}", names.join("+"), domains[target])
}

fn create_listed_tasks(
    listed: &[ListedTask],
    domains: &[&str],
    has_target_classes: bool,
) -> Result<Vec<Task>> {
    let find_domain_index = |name: &String| {
        let position = domains.iter().position(|domain| domain == name);
        position.ok_or_else(|| {
            anyhow!("tasks: {}", format_unknown_name_error("domain", name, domains.iter().copied()))
        })
    };
    let has_closed_set_task = listed.iter().any(|task| task.partial == Some(false));
    let mut tasks = Vec::new();
    for task in listed {
        let mut sources = task.sources.iter().map(find_domain_index).collect::<Result<Vec<_>>>()?;
        sources.sort_unstable();
        sources.dedup();
        let target = find_domain_index(&task.target)?;
        let partial = task.partial.unwrap_or(has_target_classes);
        ensure!(has_target_classes || !partial, "tasks: a partial task needs `target_classes`");
        let name = format_task_name(domains, &sources, target)
            + if has_closed_set_task && partial { ":partial" } else { "" };
        let task = Task { name, sources, target: Some(target), partial };
        ensure!(!tasks.contains(&task), "tasks: `{}` is listed twice", task.name);
        tasks.push(task);
    }
    Ok(tasks)
}

const TASK_KEYWORDS: [&str; 3] = ["leave-one-out", "pairs", "all"];

impl_json_schema!(TaskSelection, { "anyOf": [{ "enum": TASK_KEYWORDS }, (generate_inline_schema::<Vec<ListedTask>>())] });

impl<'de> Deserialize<'de> for TaskSelection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TaskSelectionVisitor)
    }
}

struct TaskSelectionVisitor;

impl<'de> Visitor<'de> for TaskSelectionVisitor {
    type Value = TaskSelection;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            r#""leave-one-out", "pairs", "all" or a list of { sources = [...], target = "..." }"#,
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<TaskSelection, E> {
        match text {
            "leave-one-out" => Ok(TaskSelection::LeaveOneOut),
            "pairs" => Ok(TaskSelection::Pairs),
            "all" => Ok(TaskSelection::All),
            _ => Err(E::unknown_variant(text, &TASK_KEYWORDS)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<TaskSelection, A::Error> {
        let tasks = Vec::<ListedTask>::deserialize(SeqAccessDeserializer::new(list))?;
        if tasks.is_empty() || tasks.iter().any(|task| task.sources.is_empty()) {
            return Err(de::Error::custom(
                "expected at least one task, each with at least one source",
            ));
        }
        match tasks.iter().find(|task| task.sources.contains(&task.target)) {
            Some(task) => {
                Err(de::Error::custom(format!("`{}` is both a source and the target", task.target)))
            }
            None => Ok(TaskSelection::Listed(tasks)),
        }
    }
}
