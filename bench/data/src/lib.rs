//! Data sets and pretrained weights: download, reading, splits, preprocessing and caches.

mod audit;
mod catalog;
mod dataset;
mod domain_subset;
mod download;
mod feature_cache;
mod file_listing;
mod golden_inputs;
mod holdout;
mod images;
mod preprocessing;
mod pretrained_weights;
mod run_splits;
mod storage;
mod suite_data;
mod tables;
mod task_data;

pub use audit::{AuditFindings, audit_dataset};
pub use catalog::{DatasetCatalogEntry, SubsetDefinition};
pub use dataset::{Domain, MultiDomainDataset, NamedSample, Sample, SampleOrigin, SplitAssignment};
pub use domain_subset::DomainSubset;
pub use feature_cache::FeatureCache;
pub use file_listing::{FileListing, list_files};
pub use golden_inputs::{write_golden_images, write_golden_table};
pub use holdout::{HoldoutIndices, split_sources};
pub use images::{
    color_jitter::{ColorJitter, ColorPlanes},
    decode::{detect_image_extension, has_image_extension, is_image, load_evaluation_views},
    decoded_cache::DecodedImageCache,
    directory_layout::read_image_directory,
    list_file::{ListEntry, parse_split_name, read_image_list, starts_like_image_list},
    list_layout::read_listed_domains,
    transform::{AugmentationParameters, ImageTransformer, ImageView},
};
pub use preprocessing::FittedPreprocessing;
pub use pretrained_weights::PretrainedWeights;
pub use run_splits::{RunSplits, SampleSelection, SourceSplit};
pub use storage::DataStorage;
pub use suite_data::{SuiteData, format_path_suffix};
pub use tables::{
    array::{Array, ArrayFile, ArrayValues},
    column_formats::{ColumnRole, TableBuilder},
    feature_table::FeatureTable,
    loading::LoadedTable,
    mat5::Mat5File,
    numpy::SingleArrayFile,
    outline::{ColumnSummary, TableOutline, VariableSummary},
    reader::{is_table, outline_table, read_table},
};
pub use task_data::{TaskData, TaskSize};
