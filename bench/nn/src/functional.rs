//! Tensor functions without parameters. Each row of a two-dimensional tensor is one sample.

use burn::tensor::{Device, Tensor, TensorData, activation::log_softmax};

/// Returns the mean of one-element tensors.
pub fn mean(values: impl IntoIterator<Item = Tensor<1>>) -> Tensor<1> {
    Tensor::cat(values.into_iter().collect(), 0).mean()
}

pub fn encode_one_hot(labels: &[usize], class_count: usize, device: &Device) -> Tensor<2> {
    let values = labels
        .iter()
        .flat_map(|&label| (0..class_count).map(move |class| f32::from(class == label)));
    Tensor::from_data(TensorData::new(values.collect(), [labels.len(), class_count]), device)
}

/// Returns the predicted classes as one-hot rows.
pub fn compute_pseudo_labels(logits: Tensor<2>) -> Tensor<2> {
    let shape = logits.shape();
    let classes = Tensor::arange(0..logits.dims()[1] as i64, &logits.device()).unsqueeze::<2>();
    let predictions = logits.without_autodiff().argmax(1);
    predictions.expand(shape.clone()).equal(classes.expand(shape)).float()
}

/// Returns the mean cross-entropy of `logits` against one-hot `labels`.
pub fn cross_entropy(logits: Tensor<2>, labels: Tensor<2>) -> Tensor<1> {
    -(log_softmax(logits, 1) * labels).sum_dim(1).mean()
}

/// Returns the entropy of each row's softmax, as a column.
pub fn compute_entropies(logits: Tensor<2>) -> Tensor<2> {
    let log_probabilities = log_softmax(logits, 1);
    -(log_probabilities.clone().exp() * log_probabilities).sum_dim(1)
}

/// Returns the L2 norm of each row, as a column. It is at least 1e-6, so that its gradient is finite.
pub fn compute_l2_norms(features: Tensor<2>) -> Tensor<2> {
    features.square().sum_dim(1).clamp_min(1e-12).sqrt()
}

/// Returns `values` unchanged, and multiplies their gradient by `-strength`.
pub fn reverse_gradient(values: Tensor<2>, strength: f64) -> Tensor<2> {
    let detached = values.clone().without_autodiff();
    detached.clone() + (detached - values) * strength
}
