//! Registration of native kernels in burn's autodiff graph.
//!
//! burn-tch overwrites a tensor's storage if it sees no other owner. A tensor that is saved for the
//! backward pass must therefore stay a [`TchTensor`], whose clones count as owners.

use std::fmt::Debug;

use burn::{
    backend::{
        Autodiff, LibTorch,
        autodiff::{
            checkpoint::{base::Checkpointer, strategy::NoCheckpointing},
            grads::Gradients,
            ops::{Backward, Ops, OpsKind},
        },
        libtorch::TchTensor,
        tensor::FloatTensor,
    },
    tensor::Tensor,
};

type GraphNode = FloatTensor<Autodiff<LibTorch>>;

/// Returns the values of `tensor`, detached from any graph.
pub fn into_primitive<const D: usize>(tensor: Tensor<D>) -> TchTensor {
    tensor.without_autodiff().try_into_primitive::<LibTorch>().expect("a float tensor on libtorch")
}

pub fn from_primitive<const D: usize>(tensor: TchTensor) -> Tensor<D> {
    Tensor::from_primitive::<LibTorch>(tensor)
}

/// An argument of a kernel. `node` is present if the argument needs a gradient.
pub struct KernelInput {
    pub value: TchTensor,
    node: Option<GraphNode>,
}

impl<const D: usize> From<Tensor<D>> for KernelInput {
    fn from(tensor: Tensor<D>) -> Self {
        let is_tracked = tensor.is_autodiff() && tensor.is_tracked();
        let node = is_tracked.then(|| tensor.clone().try_into_primitive::<Autodiff<LibTorch>>());
        Self {
            node: node.transpose().expect("a float tensor on libtorch"),
            value: into_primitive(tensor),
        }
    }
}

/// The tensors that a kernel with `N` inputs saves in its forward pass.
pub trait BackwardState<const N: usize>: Clone + Debug + Send + 'static {
    /// Returns the gradient of each input for which `needs_gradient` is set.
    fn backward(self, grad: TchTensor, needs_gradient: [bool; N]) -> [Option<TchTensor>; N];
}

/// Makes `output` a differentiable function of `inputs`, of which optional ones may be absent.
pub fn record_operation<const D: usize, const N: usize, S: BackwardState<N>>(
    inputs: [Option<KernelInput>; N],
    output: TchTensor,
    state: S,
) -> Tensor<D> {
    let nodes = inputs.map(|input| input.and_then(|input| input.node));
    if nodes.iter().all(Option::is_none) {
        return from_primitive(output);
    }
    // An untracked node is the placeholder of each input that needs no gradient.
    let parent_nodes =
        nodes.map(|node| node.unwrap_or_else(|| GraphNode::new(output.clone())).node());
    let output = match NativeOperation(state)
        .prepare::<NoCheckpointing>(parent_nodes)
        .compute_bound()
        .stateful()
    {
        OpsKind::Tracked(step) => step.finish((), output),
        OpsKind::UnTracked(step) => step.finish(output),
    };
    Tensor::from_primitive::<Autodiff<LibTorch>>(output)
}

#[derive(Debug)]
struct NativeOperation<S>(S);

impl<const N: usize, S: BackwardState<N>> Backward<LibTorch, N> for NativeOperation<S> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let needs_gradient = ops.parents.each_ref().map(Option::is_some);
        let gradients = self.0.backward(grads.consume::<LibTorch>(&ops.node), needs_gradient);
        for (parent, gradient) in ops.parents.into_iter().zip(gradients) {
            if let Some(parent) = parent {
                grads.register::<LibTorch>(parent.id, gradient.expect("needs_gradient was set"));
            }
        }
    }
}

/// Views a `[batch, height, width, channels]` tensor as libtorch's channels-last tensor.
pub fn to_channels_last(tensor: &tch::Tensor) -> tch::Tensor {
    tensor.contiguous().permute([0, 3, 1, 2])
}

/// The inverse of [`to_channels_last`].
pub fn from_channels_last(tensor: &tch::Tensor) -> tch::Tensor {
    tensor.permute([0, 2, 3, 1]).contiguous()
}
