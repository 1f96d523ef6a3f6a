//! From a suite's TOML to a validated `SuiteConfig`, and from that to a `ResolvedRunConfig`.

mod builtin_suites;
mod dataset_config;
mod dataset_parser;
mod document;
mod external_program;
mod identity_encoding;
mod inline_schema;
mod keywords;
mod method_catalog;
mod method_config;
mod method_list_parser;
mod method_schema;
mod method_variant;
mod model_config;
pub mod number;
mod published_results;
mod run_config;
mod run_filter;
mod search;
mod search_range;
mod suite_config;
mod suite_file;
mod suite_header;
mod suite_schema;
mod sweep;
mod task;
mod train_config;
mod variant_expander;
mod winners;

pub use builtin_suites::{BUILTIN_SUITES, find_builtin_suite};
pub use dataset_config::{
    DatasetConfig, DatasetLocation, DownloadSource, ListSplit, ListedDomain, TableDomain,
    TableLayout,
};
pub use external_program::ExternalProgramConfig;
pub use keywords::{
    Architecture, BatchNormPolicy, HeadKind, Optimizer, Precision, PrecisionChoice,
    PreprocessingStep, Protocol, SampleAxis, Schedule,
};
pub use method_catalog::{generate_method_catalog, list_cataloged_methods};
pub use method_config::MethodConfig;
pub use method_schema::{MethodFamily, MethodSchema, MethodTerm};
pub use method_variant::{MethodVariant, SweepClaim};
pub use model_config::{
    BackboneConfig, BackboneSource, ExportedModelConfig, ModelConfig, ResolvedModelConfig,
};
pub use published_results::{PublishedResults, PublishedRow};
pub use run_config::{DeepRunConfig, ResolvedDataConfig, ResolvedRunConfig, ShallowRunConfig};
pub use run_filter::RunFilter;
pub use search_range::Range;
pub use suite_config::SuiteConfig;
pub use suite_file::SuiteFile;
pub use suite_schema::generate_suite_schema;
pub use task::{ListedTask, Task, TaskSelection};
pub use train_config::{AugmentationConfig, SwadMode, TrainConfig};
pub use winners::SelectedVariant;
