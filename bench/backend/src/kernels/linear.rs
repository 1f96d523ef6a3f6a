//! A linear layer. burn's matrix product would leave the weight's gradient transposed, and copying
//! that gradient takes longer than computing it.

use burn::{backend::libtorch::TchTensor, tensor::Tensor};
use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul};
use tch::Kind;

use crate::autodiff::{BackwardState, KernelInput, record_operation};

/// Computes `input · weightᵀ + bias`.
pub fn linear(input: Tensor<2>, weight: Tensor<2>, bias: Tensor<1>) -> Tensor<2> {
    let input = KernelInput::from(input);
    let weight = KernelInput::from(weight);
    let bias = KernelInput::from(bias);
    let mut output = multiply_matrices(&input.value.tensor, &weight.value.tensor.tr());
    output += &bias.value.tensor;
    let state = LinearState { input: input.value.clone(), weight: weight.value.clone() };
    record_operation([input, weight, bias].map(Some), TchTensor::new(output), state)
}

/// Uses faer on one CPU thread. libtorch calls MKL, which runs at a third of the speed on
/// processors that are not Intel's.
fn multiply_matrices(left: &tch::Tensor, right: &tch::Tensor) -> tch::Tensor {
    let (Some(left_matrix), Some(right_matrix), 1) =
        (view_as_matrix(left), view_as_matrix(right), tch::get_num_threads())
    else {
        return left.mm(right);
    };
    let row_count = left_matrix.nrows();
    let column_count = right_matrix.ncols();
    let output = tch::Tensor::empty(
        [row_count as i64, column_count as i64],
        (Kind::Float, tch::Device::Cpu),
    );
    // SAFETY: the tensor is new, contiguous and of this shape.
    let transposed = unsafe {
        MatMut::from_raw_parts_mut(
            output.data_ptr().cast(),
            column_count,
            row_count,
            1,
            column_count as isize,
        )
    };
    matmul(
        transposed,
        Accum::Replace,
        right_matrix.transpose(),
        left_matrix.transpose(),
        1.0,
        Par::Seq,
    );
    output
}

fn view_as_matrix(tensor: &tch::Tensor) -> Option<MatRef<'_, f32>> {
    let (row_count, column_count) = tensor.size2().ok()?;
    let (row_stride, column_stride) = tensor.stride2().ok()?;
    // SAFETY: these are the tensor's own shape and strides, and nothing writes it while it is borrowed.
    (tensor.device() == tch::Device::Cpu && tensor.kind() == Kind::Float).then(|| unsafe {
        MatRef::from_raw_parts(
            tensor.data_ptr().cast(),
            row_count as usize,
            column_count as usize,
            row_stride as isize,
            column_stride as isize,
        )
    })
}

#[derive(Clone, Debug)]
struct LinearState {
    input: TchTensor,
    weight: TchTensor,
}

impl BackwardState<3> for LinearState {
    fn backward(self, grad: TchTensor, needs_gradient: [bool; 3]) -> [Option<TchTensor>; 3] {
        let grad = &grad.tensor;
        [
            needs_gradient[0].then(|| multiply_matrices(grad, &self.weight.tensor)),
            needs_gradient[1].then(|| multiply_matrices(&grad.tr(), &self.input.tensor)),
            needs_gradient[2].then(|| grad.sum_dim_intlist(0, false, Kind::Float)),
        ]
        .map(|gradient| gradient.map(TchTensor::new))
    }
}
