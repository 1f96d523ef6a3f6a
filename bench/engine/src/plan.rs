//! Expands a suite and its data into runs.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use shiftbench_config::Task;
use shiftbench_core::{SelectionCriterion, get_revisions};
use shiftbench_data::{SuiteData, TaskData};
use shiftbench_store::RunKey;
use tracing::warn;

use crate::{
    experiment::Experiment,
    input_provider::InputProvider,
    planned_run::{PlannedRun, RunCell, list_cells},
};

/// Each planned run takes a few kilobytes before any has started.
const MAX_RUN_COUNT: usize = 200_000;

pub struct Plan<'a> {
    pub experiment: &'a Experiment<'a>,
    pub data: SuiteData,
    pub(crate) tasks: Vec<TaskData>,
    /// Under `domain-validation`, for each task, one task with each of its sources as the target.
    validation_tasks: Vec<Vec<TaskData>>,
}

impl<'a> Plan<'a> {
    pub fn new(experiment: &'a Experiment) -> Result<Self> {
        let suite = &experiment.suite;
        let storage = &experiment.context.storage;
        let data = SuiteData::load(&suite.dataset, storage)?;
        storage.progress.finish_stage();
        let tasks =
            experiment.create_tasks(&data.list_domain_names(), &data.list_unlabeled_domains())?;
        let select_data = |tasks: Vec<Task>| -> Result<Vec<TaskData>> {
            tasks
                .into_iter()
                .map(|task| data.select_task_data(task, &suite.target_classes))
                .collect()
        };
        let mut validation_tasks = Vec::new();
        if suite.pick == Some(SelectionCriterion::DomainValidation) {
            for task in &tasks {
                validation_tasks.push(select_data(task.create_validation_tasks()?)?);
            }
        }
        let tasks = select_data(tasks)?;
        if let Some(task_data) =
            tasks.iter().find(|task_data| task_data.count_overlapping_groups() > 0)
        {
            warn!(
                "task {}: {} groups have samples in both the sources and the target",
                task_data.task.name,
                task_data.count_overlapping_groups()
            );
        }
        let run_count = suite.seeds.len() * suite.rows.len() * tasks.len();
        ensure!(
            run_count <= MAX_RUN_COUNT,
            "the suite has {run_count} runs, past the limit of {MAX_RUN_COUNT}"
        );
        Ok(Self { experiment, data, tasks, validation_tasks })
    }

    pub fn create_input_provider(&self) -> InputProvider<'_> {
        InputProvider::new(&self.experiment.context, &self.data)
    }

    /// Returns every run of the suite, regardless of `--only`.
    pub fn list_runs(&self) -> Result<Vec<PlannedRun<'_>>> {
        let suite = &self.experiment.suite;
        let varied_labels: HashSet<&String> =
            suite.rows.iter().filter(|row| !row.is_default).map(|row| &row.label).collect();
        let tasks: Vec<&Task> = self.tasks.iter().map(|task_data| &task_data.task).collect();
        let mut runs = Vec::new();
        for cell in list_cells(suite, &tasks) {
            runs.push(
                self.plan_run(cell, &self.tasks[cell.task_index], None)
                    .with_context(|| cell.format_title())?,
            );
            if !varied_labels.contains(&cell.variant.label) {
                continue;
            }
            for task_data in self.validation_tasks.get(cell.task_index).into_iter().flatten() {
                let held_out_source =
                    task_data.target.as_ref().map(|target| target.domain.name.as_str());
                let run = self.plan_run(cell, task_data, held_out_source);
                runs.push(run.with_context(|| cell.format_title() + ", with a source held out")?);
            }
        }
        Ok(runs)
    }

    /// Returns the runs that match `--only`.
    pub fn select_runs<'r>(&self, runs: &'r [PlannedRun]) -> Result<Vec<&'r PlannedRun<'r>>> {
        let selected: Vec<_> =
            runs.iter().filter(|run| run.cell.matches_filter(&self.experiment.filter)).collect();
        ensure!(!selected.is_empty(), "--only matches no run");
        Ok(selected)
    }

    fn plan_run<'r>(
        &self,
        cell: RunCell<'r>,
        data: &'r TaskData,
        held_out_source: Option<&'r str>,
    ) -> Result<PlannedRun<'r>> {
        let context = &self.experiment.context;
        let data_config = self.data.resolve_data_config(data, cell.method);
        let config = self.experiment.resolve_run(&cell, data_config, &data.count_samples())?;
        let runner = self.experiment.engine.find_runner(cell.method.family)?;

        let mut components = runner.list_components(context, &config);
        components.extend(["dataset", "scoring"].map(String::from));
        if let Some(backbone) = config.frozen_backbone() {
            components.extend(context.resources.list_extraction_components(backbone));
        }
        if config.frozen_backbone().is_some() || !context.is_images {
            components.push("preprocessing".into());
        }
        let revisions = get_revisions(components);
        let key = RunKey {
            identity: config.to_identity().compute_digest(),
            code: context.compute_fingerprint(&revisions),
            platform: runner.describe_platform(context, &config),
        };
        Ok(PlannedRun { id: key.run_id(), cell, held_out_source, data, config, revisions, key })
    }
}
