//! Parameters, layers and backbones, on burn's `Tensor`.

mod backbones;
mod batch_norm;
mod checkpoint_file;
mod domain_statistics;
mod functional;
mod head;
mod layers;
mod network;
mod parameter_builder;
mod parameters;
mod state_dict;

pub use backbones::{backbone::FrozenBackbone, resnet::ResNet, weights_file::WeightsFile};
pub use batch_norm::{BatchNorm, BatchNormMode};
pub use checkpoint_file::CheckpointFile;
pub use functional::{
    compute_entropies, compute_l2_norms, compute_pseudo_labels, cross_entropy, encode_one_hot,
    mean, reverse_gradient,
};
pub use head::Head;
pub use layers::{Dropout, Linear};
pub use network::Network;
pub use parameter_builder::{Init, Parameter, ParameterBuilder};
pub use parameters::{ParameterGradient, Parameters, clip_gradients};
pub use state_dict::download_as_columns;
