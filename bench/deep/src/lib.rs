//! Deep methods, one per file, and the trainer that minimizes their losses.

mod batch;
mod cost;
mod discrepancy;
mod discriminator;
mod evaluation;
mod export;
mod job;
mod learner;
mod loader;
mod method;
mod methods;
mod registry;
mod swad;
mod train_state;
mod trainer;

pub use batch::{Batch, LabeledBatch, UnlabeledBatch};
pub use cost::StepTimeEstimate;
pub use discrepancy::Kernel;
pub use discriminator::DomainDiscriminator;
pub use evaluation::compute_trained_features;
pub use export::{NetworkPredictor, export_network};
pub use job::{LabeledSamples, ResumeConfig, SourceInput, TargetInput, TrainingJob};
pub use learner::{Learner, TrainBatch};
pub use method::{Classifier, InputRequirement, Loss, Method, Penalty, Setup};
pub use methods::create_deep_registry;
pub use registry::DeepRegistry;
pub use swad::find_valley;
pub use train_state::{
    DivergenceError, EvaluationLogEntry, LabelFreeScores, Predictions, TrainObserver, TrainOutput,
    TrainState,
};
pub use trainer::train_model;
