//! The groups of tasks that a results table averages over.

use shiftbench_store::Manifest;

/// Tasks with an accuracy that are averaged together. Closed-set and partial tasks never are.
#[derive(Clone)]
pub struct TaskGroup {
    pub tasks: Vec<usize>,
    /// Empty if the suite has only one kind of task.
    pub name: &'static str,
}

pub fn list_task_groups(manifest: &Manifest) -> Vec<TaskGroup> {
    let is_scored = |task: &usize| manifest.unscored.iter().all(|unscored| unscored.task != *task);
    let (partial, closed_set): (Vec<usize>, Vec<usize>) = (0..manifest.tasks.len())
        .filter(is_scored)
        .partition(|task| manifest.partial_tasks.contains(task));
    match (closed_set.is_empty(), partial.is_empty()) {
        (true, true) => Vec::new(),
        (false, true) => vec![TaskGroup { tasks: closed_set, name: "" }],
        (true, false) => vec![TaskGroup { tasks: partial, name: "" }],
        (false, false) => vec![
            TaskGroup { tasks: closed_set, name: "closed-set" },
            TaskGroup { tasks: partial, name: "partial" },
        ],
    }
}

impl TaskGroup {
    /// Appends `separator` and the group's name to `text`, if the group has a name.
    pub fn append_name(&self, text: &str, separator: &str) -> String {
        if self.name.is_empty() { text.into() } else { format!("{text}{separator}{}", self.name) }
    }
}
