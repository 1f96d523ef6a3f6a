//! The stem's ReLU and max pooling.

use burn::{backend::libtorch::TchTensor, tensor::Tensor};

use crate::autodiff::{
    BackwardState, KernelInput, from_channels_last, record_operation, to_channels_last,
};

/// Computes the maximum of each 3 × 3 window of `relu(input)`, with stride 2 and padding 1.
/// The ReLU is applied after pooling, to a quarter of the values, so the input need not be saved.
pub fn relu_max_pool(input: Tensor<4>) -> Tensor<4> {
    let input = KernelInput::from(input);
    let (output, argmax_indices) = to_channels_last(&input.value.tensor)
        .max_pool2d_with_indices([3; 2], [2; 2], [1; 2], [1; 2], false);
    let output = TchTensor::new(from_channels_last(&output).relu_());
    let state = MaxPoolState {
        shape: input.value.tensor.size(),
        argmax_indices: TchTensor::new(argmax_indices),
        output: output.clone(),
    };
    record_operation([Some(input)], output, state)
}

#[derive(Clone, Debug)]
struct MaxPoolState {
    shape: Vec<i64>,
    argmax_indices: TchTensor,
    output: TchTensor,
}

impl BackwardState<1> for MaxPoolState {
    fn backward(self, grad: TchTensor, _: [bool; 1]) -> [Option<TchTensor>; 1] {
        let grad = to_channels_last(&self.output.tensor.threshold_backward(&grad.tensor, 0));
        // libtorch reads only the input's shape and layout.
        let input = to_channels_last(&tch::Tensor::empty(self.shape, (grad.kind(), grad.device())));
        let grad = input.max_pool2d_with_indices_backward(
            &grad,
            [3; 2],
            [2; 2],
            [1; 2],
            [1; 2],
            false,
            &self.argmax_indices.tensor,
        );
        [Some(TchTensor::new(from_channels_last(&grad)))]
    }
}
