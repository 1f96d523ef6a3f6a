//! Plans a suite's runs and executes them, locally or on Slurm.
//!
//! The planner and the scheduler know a method family only through its [`Runner`], and know
//! networks only through [`NetworkBackend`], so this crate does not depend on libtorch.

mod cache;
mod domainbed;
mod engine;
mod experiment;
mod external;
mod gate_runs;
mod golden;
mod ground_truth;
mod inference_batches;
mod init;
mod input_provider;
mod manifest_builder;
mod model;
mod network_backend;
mod options;
mod plan;
mod planned_run;
mod platform;
mod prepared_runs;
mod progress;
mod resources;
mod run_context;
mod run_coordinator;
mod run_provenance;
mod runner;
mod scheduler;
mod shallow_runner;
mod shard;
mod shift_features;
mod shutdown;
mod slurm;
mod stored_results;
mod time_estimate;

pub use cache::{CACHE_DIRECTORIES, Cache, CacheDirectory};
pub use domainbed::{
    run_log::{DomainBedArguments, DomainBedLog, DomainBedStep},
    sweep_conversion::convert_sweep,
};
pub use engine::Engine;
pub use experiment::Experiment;
pub use gate_runs::{recompute_gate_runs, update_baseline};
pub use golden::{
    cases::execute_golden_cases,
    digests::{GoldenDigests, GoldenResult, get_covered_component},
    verification::list_verified_runs,
};
pub use ground_truth::GroundTruth;
pub use inference_batches::InferenceHost;
pub use init::suite_generator::generate_suite;
pub use input_provider::{InputFile, InputProvider};
pub use manifest_builder::create_manifest;
pub use model::{
    model_export::export_model,
    model_file::{ExportedModel, ModelInput, ModelMetadata},
    prediction::{ModelSamples, SamplePrediction},
};
pub use network_backend::{
    BackboneFn, BackendRequiredError, LibraryDescription, NetworkBackend, NetworkFn, Placement,
    SelfTestResult,
};
pub use options::{ComputeOptions, DirectoryOptions, ExecutionOptions, SuiteOptions};
pub use plan::Plan;
pub use planned_run::{PlannedRun, RunCell, deduplicate_runs};
pub use prepared_runs::PreparedRuns;
pub use progress::{STAGE_PROGRESS, StageProgress};
pub use resources::Resources;
pub use run_context::RunContext;
pub use run_coordinator::RunCoordinator;
pub use run_provenance::{
    RUN_NOT_PLANNED_MESSAGE, list_changed_samples, restore_invocation, write_provenance,
};
pub use runner::{
    PreparedRun, RunBatch, RunCost, Runner, WorkerSlot, estimate_training_bytes,
    get_training_config, resolve_training_config,
};
pub use shard::Shard;
pub use shift_features::{
    MAX_SHIFT_SAMPLE_COUNT, ShiftFeatures, collect_trained_features, collect_untrained_features,
};
pub use shutdown::{
    INTERRUPTED_STATUS, install_signal_handlers, is_shutdown_requested, request_shutdown,
};
pub use slurm::{array_task::execute_array_task, slurm_executor::SlurmExecutor};
pub use stored_results::load_results;
pub use time_estimate::{CatalogPreview, TimeEstimate, preview_from_catalog};
