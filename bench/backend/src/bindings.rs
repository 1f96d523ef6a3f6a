//! Safe wrappers of `bindings.cpp`. Like tch's own functions, they panic on a libtorch error.

use std::{
    ffi::{CStr, c_char},
    ptr,
};

use tch::Tensor;
use torch_sys::C_tensor;

type TensorPointer = *const C_tensor;
type OutputPointer = *mut *mut C_tensor;
type MessagePointer = *const c_char;
type ParallelTask<'a> = &'a (dyn Fn(usize) + Sync);

#[rustfmt::skip]
#[expect(improper_ctypes, reason = "C++ never dereferences the pointer to `ParallelTask`")]
unsafe extern "C" {
    fn sb_convolution_backward(grad: TensorPointer, input: TensorPointer, weight: TensorPointer, stride: i64, padding: i64, needs_gradient: *const bool, outputs: OutputPointer) -> MessagePointer;
    fn sb_batch_norm_backward(grad: TensorPointer, input: TensorPointer, scale: TensorPointer, mean: TensorPointer, inverse_std: TensorPointer, epsilon: f64, outputs: OutputPointer) -> MessagePointer;
    fn sb_fused_adam(count: usize, weights: *const TensorPointer, grads: *const TensorPointer, first_moments: *const TensorPointer, second_moments: *const TensorPointer, step: TensorPointer, learning_rate: f64, beta1: f64, beta2: f64, weight_decay: f64, epsilon: f64) -> MessagePointer;
    fn sb_fused_sgd(count: usize, weights: *const TensorPointer, grads: *const TensorPointer, velocities: *const TensorPointer, learning_rate: f64, momentum: f64, weight_decay: f64, nesterov: bool) -> MessagePointer;
    pub fn sb_set_cpu_allocator(allocate: extern "C" fn(usize) -> *mut u8, free: extern "C" fn(*mut u8) -> bool);
    fn sb_parallel_for(count: usize, call: extern "C" fn(&ParallelTask, usize), task: &ParallelTask);
    safe fn sb_set_determinism() -> MessagePointer;
    fn sb_get_determinism(outputs: *mut bool);
    safe fn sb_has_cuda_library() -> bool;
    safe fn sb_version() -> MessagePointer;
    safe fn sb_build_description() -> MessagePointer;
    safe fn sb_cpu_capability() -> MessagePointer;
}

fn read_message(message: MessagePointer) -> String {
    // SAFETY: the bindings return a C string that lives until this thread's next call.
    unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned()
}

fn assert_success(error: MessagePointer) {
    assert!(error.is_null(), "libtorch: {}", read_message(error));
}

fn collect_three_tensors(
    call: impl FnOnce(OutputPointer) -> MessagePointer,
) -> [Option<Tensor>; 3] {
    let mut outputs = [ptr::null_mut(); 3];
    assert_success(call(outputs.as_mut_ptr()));
    // SAFETY: each pointer is null or a new tensor whose ownership the binding transfers.
    outputs.map(|tensor| (!tensor.is_null()).then(|| unsafe { Tensor::from_ptr(tensor) }))
}

/// Returns one list of pointers for each of the `N` tensors of a parameter.
fn transpose_pointers<const N: usize>(parameters: &[[&Tensor; N]]) -> [Vec<TensorPointer>; N] {
    std::array::from_fn(|column| parameters.iter().map(|row| row[column].as_ptr()).collect())
}

/// Returns the gradients of the input, the weight and the bias, as `needs_gradient` selects.
pub fn convolution_backward(
    [grad, input, weight]: [&Tensor; 3],
    stride: i64,
    padding: i64,
    needs_gradient: [bool; 3],
) -> [Option<Tensor>; 3] {
    let [grad, input, weight] = [grad, input, weight].map(Tensor::as_ptr);
    // SAFETY: the tensors outlive the call. `needs_gradient` and `outputs` have three elements.
    collect_three_tensors(|outputs| unsafe {
        sb_convolution_backward(
            grad,
            input,
            weight,
            stride,
            padding,
            needs_gradient.as_ptr(),
            outputs,
        )
    })
}

/// Returns the gradients of the input, the scale and the shift. `tensors` are the output gradient,
/// the input, the scale, the batch mean and the batch's inverse standard deviation.
pub fn batch_norm_backward(tensors: [&Tensor; 5], epsilon: f64) -> [Tensor; 3] {
    let [grad, input, scale, mean, inverse_std] = tensors.map(Tensor::as_ptr);
    // SAFETY: the tensors outlive the call. `outputs` has three elements.
    collect_three_tensors(|outputs| unsafe {
        sb_batch_norm_backward(grad, input, scale, mean, inverse_std, epsilon, outputs)
    })
    .map(|gradient| gradient.expect("all three gradients were requested"))
}

/// Updates each `[weight, gradient, first moment, second moment]` in place.
pub fn fused_adam(
    parameters: &[[&Tensor; 4]],
    step: &Tensor,
    learning_rate: f64,
    betas: [f64; 2],
    weight_decay: f64,
    epsilon: f64,
) {
    let lists = transpose_pointers(parameters);
    let [weights, grads, first_moments, second_moments] = lists.each_ref().map(Vec::as_ptr);
    let [beta1, beta2] = betas;
    // SAFETY: each list has `parameters.len()` tensors that outlive the call.
    assert_success(unsafe {
        sb_fused_adam(
            parameters.len(),
            weights,
            grads,
            first_moments,
            second_moments,
            step.as_ptr(),
            learning_rate,
            beta1,
            beta2,
            weight_decay,
            epsilon,
        )
    });
}

/// Updates each `[weight, gradient, velocity]` in place.
pub fn fused_sgd(
    parameters: &[[&Tensor; 3]],
    learning_rate: f64,
    momentum: f64,
    weight_decay: f64,
    nesterov: bool,
) {
    let lists = transpose_pointers(parameters);
    let [weights, grads, velocities] = lists.each_ref().map(Vec::as_ptr);
    // SAFETY: each list has `parameters.len()` tensors that outlive the call.
    assert_success(unsafe {
        sb_fused_sgd(
            parameters.len(),
            weights,
            grads,
            velocities,
            learning_rate,
            momentum,
            weight_decay,
            nesterov,
        )
    });
}

/// Calls `task` with each index below `count`. It uses libtorch's threads, because they spin
/// between kernels and would compete with any other thread pool.
pub fn parallel_for(count: usize, task: ParallelTask) {
    extern "C" fn call(task: &ParallelTask, index: usize) {
        task(index);
    }
    // SAFETY: the binding passes `task` through, and returns after the last call.
    unsafe { sb_parallel_for(count, call, &task) }
}

pub fn set_determinism() {
    assert_success(sb_set_determinism());
}

/// Returns the flags for deterministic algorithms, cuDNN and oneDNN, and for disabled TF32.
pub fn get_determinism() -> [bool; 4] {
    let mut flags = [false; 4];
    // SAFETY: the binding writes four values.
    unsafe { sb_get_determinism(flags.as_mut_ptr()) };
    flags
}

/// Returns whether `libtorch_cuda.so` is loaded into this process. It needs no GPU.
pub fn has_cuda_library() -> bool {
    sb_has_cuda_library()
}

pub fn get_version() -> String {
    read_message(sb_version())
}

pub fn get_build_description() -> String {
    read_message(sb_build_description())
}

pub fn get_cpu_capability() -> String {
    read_message(sb_cpu_capability())
}
