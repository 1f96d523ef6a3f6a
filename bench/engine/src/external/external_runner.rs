//! The runner of external programs.

use std::time::Instant;

use anyhow::Result;
use serde_json::Value;
use shiftbench_config::{MethodFamily, ResolvedDataConfig, ResolvedRunConfig};
use shiftbench_core::{Digest, MemoCache};
use shiftbench_data::TaskSize;
use shiftbench_store::{Platform, RunFailure, RunOutcome, RunOutput, Timings};

use crate::{
    external::{
        job_directory::ExternalJob, program_identity::describe_program,
        program_output::score_program_output, program_process::run_program,
    },
    input_provider::InputProvider,
    network_backend::Placement,
    planned_run::{PlannedRun, RunCell},
    run_context::RunContext,
    runner::{
        PreparedRun, RunBatch, RunCost, Runner, WorkerSlot, estimate_training_bytes,
        get_training_config, resolve_training_config,
    },
};

#[derive(Default)]
pub(crate) struct ExternalRunner {
    /// By directory, command and listed files.
    program_descriptions: MemoCache<String, Value>,
}

impl Runner for ExternalRunner {
    fn family(&self) -> MethodFamily {
        MethodFamily::External
    }

    fn resolve_run(
        &self,
        context: &RunContext,
        cell: &RunCell,
        data: ResolvedDataConfig,
        size: &TaskSize,
    ) -> Result<ResolvedRunConfig> {
        let program = cell.method.external.as_ref().expect("an external method has a command");
        let key = format!("{:?}", (&program.directory, &program.command, &program.files));
        let mut description =
            self.program_descriptions.get_or_try_insert(key, || describe_program(program))?;
        let mut config = resolve_training_config(context, cell, data, size)?;
        description["settings"] = config.terms[0].hyperparameters.take();
        config.terms[0].hyperparameters = description;
        Ok(ResolvedRunConfig::External(config.into()))
    }

    fn list_components(&self, _: &RunContext, _: &ResolvedRunConfig) -> Vec<String> {
        vec!["splits".into(), "external".into()]
    }

    fn describe_platform(&self, context: &RunContext, _: &ResolvedRunConfig) -> Platform {
        Platform { library: "another program".into(), ..context.resources.platform.clone() }
    }

    fn estimate_cost(
        &self,
        _: &RunContext,
        config: &ResolvedRunConfig,
        _: &TaskSize,
    ) -> Result<RunCost> {
        Ok(RunCost {
            peak_bytes: estimate_training_bytes(get_training_config(config)),
            seconds: None,
        })
    }

    fn prepare_runs<'a>(
        &'a self,
        runs: &[&'a PlannedRun],
        inputs: &InputProvider<'a>,
    ) -> Result<RunBatch<'a>> {
        let context = inputs.context;
        let mut prepared_runs: Vec<Box<dyn PreparedRun>> = Vec::new();
        for run in runs {
            prepared_runs.push(Box::new(ExternalRun {
                context,
                run,
                job: ExternalJob::new(run, inputs)?,
            }));
        }
        let peak_bytes =
            runs.iter().map(|run| estimate_training_bytes(get_training_config(&run.config)));
        Ok(RunBatch::in_order(prepared_runs, context.resources.count_workers(peak_bytes)))
    }
}

struct ExternalRun<'a> {
    context: &'a RunContext<'a>,
    run: &'a PlannedRun<'a>,
    job: ExternalJob<'a>,
}

impl ExternalRun<'_> {
    fn call_program(&self, placement: Placement) -> Result<RunOutput> {
        let program =
            self.run.cell.method.external.as_ref().expect("an external method has a command");
        let job_directory = self.context.cache.create_temporary_directory()?;
        let job_path = self.job.write_files(job_directory.path(), placement)?;
        let start = Instant::now();
        run_program(
            program,
            &job_path,
            placement.thread_count,
            &self.context.cache.get_log_path(&self.run.id),
        )?;
        let timings = Timings::from_fit_seconds(start.elapsed().as_secs_f64());
        let evaluation = score_program_output(&self.job, job_directory.path())?;
        Ok(RunOutput::new(Digest::default(), timings, vec![evaluation]))
    }
}

impl PreparedRun for ExternalRun<'_> {
    fn execute_run(
        self: Box<Self>,
        worker: &mut WorkerSlot,
        on_step: &mut dyn FnMut(usize),
    ) -> RunOutcome {
        let result = self.call_program(self.context.resources.get_placement(worker.index));
        on_step(1);
        match result {
            Ok(output) => RunOutcome::Ok(output),
            Err(error) => RunOutcome::Failed(RunFailure::create_retryable(&format!("{error:#}"))),
        }
    }
}
