// The parts of libtorch that tch does not bind. Bindings only: logic belongs in Rust.
// A function that can fail returns null, or an error message that lives until the next call.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/native_batch_norm_backward.h>
#include <c10/core/CPUAllocator.h>
#include <torch/version.h>

using at::Tensor;
using Tensors = const Tensor *const *;

static const char *store_message(std::string text) {
  thread_local std::string message;
  message = std::move(text);
  return message.c_str();
}

template <class Call> static const char *catch_errors(Call call) {
  try {
    call();
    return nullptr;
  } catch (const c10::Error &error) {
    return store_message(error.what_without_backtrace());
  } catch (const std::exception &error) {
    return store_message(error.what());
  }
}

static void write_outputs(const std::tuple<Tensor, Tensor, Tensor> &results, Tensor **out) {
  for (const Tensor &result : {std::get<0>(results), std::get<1>(results), std::get<2>(results)})
    *out++ = result.defined() ? new Tensor(result) : nullptr;
}

static std::vector<Tensor> copy_tensors(Tensors tensors, size_t count) {
  std::vector<Tensor> copies;
  for (size_t i = 0; i < count; i++) copies.push_back(*tensors[i]);
  return copies;
}

// Asks Rust for memory first, and libtorch's own allocator if Rust declines.
struct Allocator final : c10::Allocator {
  static inline void *(*allocate_block)(size_t);
  static inline bool (*free_block)(void *);
  static inline c10::Allocator *default_allocator;

  static void release(void *block) {
    if (!free_block(block)) default_allocator->raw_deallocate(block);
  }
  c10::DataPtr allocate(size_t bytes) override {
    void *block = allocate_block(bytes);
    if (!block) block = default_allocator->raw_allocate(bytes);
    return {block, block, &release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return &release; }
  void copy_data(void *to, const void *from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

extern "C" {

void sb_set_cpu_allocator(void *(*allocate_block)(size_t), bool (*free_block)(void *)) {
  Allocator::allocate_block = allocate_block;
  Allocator::free_block = free_block;
  Allocator::default_allocator = c10::GetCPUAllocator();
  c10::SetCPUAllocator(new Allocator, UINT8_MAX);
}

const char *sb_convolution_backward(const Tensor *grad, const Tensor *input, const Tensor *weight,
                                    int64_t stride, int64_t padding, const bool *needs_gradient, Tensor **out) {
  return catch_errors([&] {
    std::vector<int64_t> bias{weight->size(0)};
    write_outputs(at::convolution_backward(*grad, *input, *weight, bias, {stride, stride}, {padding, padding},
                                  {1, 1}, false, {0, 0}, 1, {needs_gradient[0], needs_gradient[1], needs_gradient[2]}), out);
  });
}

const char *sb_batch_norm_backward(const Tensor *grad, const Tensor *input, const Tensor *scale,
                                   const Tensor *mean, const Tensor *inverse_std,
                                   double epsilon, Tensor **out) {
  return catch_errors([&] {
    write_outputs(at::native_batch_norm_backward(*grad, *input, *scale, {}, {}, *mean, *inverse_std,
                                        true, epsilon, {true, true, true}), out);
  });
}

const char *sb_fused_adam(size_t count, Tensors weights, Tensors grads, Tensors first_moments, Tensors second_moments,
                          const Tensor *step, double learning_rate, double beta1, double beta2, double weight_decay,
                          double epsilon) {
  return catch_errors([&] {
    at::_fused_adam_(copy_tensors(weights, count), copy_tensors(grads, count), copy_tensors(first_moments, count), copy_tensors(second_moments, count),
                     {}, std::vector<Tensor>(count, *step), learning_rate, beta1, beta2, weight_decay, epsilon, false, false);
  });
}

const char *sb_fused_sgd(size_t count, Tensors weights, Tensors grads, Tensors velocities,
                         double learning_rate, double momentum, double weight_decay, bool nesterov) {
  return catch_errors([&] {
    at::_fused_sgd_(copy_tensors(weights, count), copy_tensors(grads, count), copy_tensors(velocities, momentum == 0 ? 0 : count),
                    weight_decay, momentum, learning_rate, 0, nesterov, false, false);
  });
}

void sb_parallel_for(size_t count, void (*call)(const void *, size_t), const void *task) {
  at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; index++) call(task, index);
  });
}

const char *sb_set_determinism() {
  return catch_errors([] {
    // The TF32 flags that all supported versions share print a deprecation notice in 2.9.
    struct SilentHandler : c10::WarningHandler { void process(const c10::Warning &) override {} } handler;
    c10::WarningUtils::WarningHandlerGuard guard(&handler);
    auto &context = at::globalContext();
    context.setDeterministicAlgorithms(true, false);
    context.setDeterministicFillUninitializedMemory(false);
    context.setDeterministicCuDNN(true);
    context.setDeterministicMkldnn(true);
    context.setBenchmarkCuDNN(false);
    context.setAllowTF32CuDNN(false);
    context.setAllowTF32CuBLAS(false);
  });
}

void sb_get_determinism(bool *out) {
  auto &context = at::globalContext();
  out[0] = context.deterministicAlgorithms() && !context.deterministicAlgorithmsWarnOnly();
  out[1] = context.deterministicCuDNN() && !context.benchmarkCuDNN();
  out[2] = context.deterministicMkldnn();
  out[3] = !context.allowTF32CuDNN() && !context.allowTF32CuBLAS();
}

bool sb_has_cuda_library() {
  return at::Context::hasCUDART();
}

const char *sb_version() { return TORCH_VERSION; }
const char *sb_build_description() { return store_message(at::show_config()); }
const char *sb_cpu_capability() { return store_message(at::get_cpu_capability()); }
}
