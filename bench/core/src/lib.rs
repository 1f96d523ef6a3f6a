//! Types that every layer uses: digests, random streams, run identities, revisions and tensor files.

mod atomic_write;
mod cpu_features;
mod cuda_driver;
mod device;
mod digest;
mod host_tensor;
mod matrix;
mod memoize;
mod network_inputs;
mod progress;
mod revisions;
mod rng;
mod run_identity;
mod selection_criterion;
mod statistics;
mod tensor_file;
mod timing;
mod unknown_name;

pub use atomic_write::write_atomically;
pub use cpu_features::{CpuFeatures, ISA_LIMIT_VARIABLES};
pub use cuda_driver::{GpuDescription, list_gpus};
pub use device::{ComputeDevice, DeviceChoice};
pub use digest::{Digest, DigestBuilder};
pub use host_tensor::{HostTensor, StateDict};
pub use matrix::{
    argmax_columns, center_columns, compute_mean_column, concatenate_columns, normalize_columns,
    select_columns,
};
pub use memoize::{MemoCache, lock_mutex};
pub use network_inputs::{IMAGENET_MEAN, IMAGENET_STD, NetworkInputs};
pub use progress::{ProgressReporter, SilentProgress};
pub use revisions::{
    CURRENT_EXECUTABLE, CodeVersion, ComponentRevision, Revisions, get_revisions,
    list_component_revisions,
};
pub use rng::{RngStream, SeededRng};
pub use run_identity::{
    AugmentationIdentity, BackboneIdentity, DatasetIdentity, MethodIdentity, ModelIdentity,
    RunIdentity, TrainIdentity,
};
pub use selection_criterion::SelectionCriterion;
pub use statistics::{
    FeatureNorms, QuantileSummary, compute_mean, find_min_max, invert_permutation, list_index_pairs,
};
pub use tensor_file::{TensorFile, TensorFileWriter, TensorMetadata, write_tensor_file};
pub use timing::time_after_warmup;
pub use unknown_name::format_unknown_name_error;
