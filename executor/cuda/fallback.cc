#include "executor/cuda/fallback.h"

#include <bit>
#include <numeric>

namespace sluice::cuda {
namespace {

template <typename Parameters>
class Fallback final : public LibraryCall {
 public:
  Fallback(const Parameters& parameters, std::shared_ptr<const Module> kernel, Handle stream)
      : parameters_(parameters), kernel_(std::move(kernel)), stream_(stream) {}

  int64_t workspace_bytes() const override { return 0; }

  void Enqueue(std::span<const Address> operands, Address) const override {
    std::vector<uint64_t> words = {operands[0], operands[1], operands.size() > 3 ? operands[2] : 0,
                                   operands.back()};
    const auto numbers = std::bit_cast<std::array<uint64_t, sizeof(Parameters) / 8>>(parameters_);
    words.insert(words.end(), numbers.begin(), numbers.end());
    const int64_t threads = kernel_->ptx().threads;
    kernel_->Launch((parameters_.count + threads - 1) / threads, words, stream_);
  }

 private:
  Parameters parameters_;
  std::shared_ptr<const Module> kernel_;
  Handle stream_;
};

std::array<int64_t, 3> StridesOf(const Gemm::Operand& operand) {
  if (operand.is_transposed) return {operand.batch_stride, 1, operand.leading};
  return {operand.batch_stride, operand.leading, 1};
}

std::string Listed(const std::vector<int64_t>& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "[" : ", ") + std::to_string(size);
  return text + "]";
}

}  // namespace

std::unique_ptr<LibraryCall> FallBack(const Gemm& gemm, std::shared_ptr<const Module> kernel,
                                      Handle stream) {
  const GemmParameters parameters = {
      gemm.batch * gemm.m * gemm.n, gemm.m, gemm.n, gemm.k, StridesOf(gemm.lhs),
      StridesOf(gemm.rhs)};
  return std::make_unique<Fallback<GemmParameters>>(parameters, std::move(kernel), stream);
}

std::unique_ptr<LibraryCall> FallBack(const Convolution& convolution,
                                      std::shared_ptr<const Module> kernel, Handle stream) {
  const auto& [direction, element, input, filter, output, padding, strides, dilations, groups,
               fallback] = convolution;
  const std::vector<int64_t>& result =
      *std::array{&output, &input, &filter}[static_cast<size_t>(direction)];
  ConvolutionParameters parameters = {
      .count = std::reduce(result.begin(), result.end(), int64_t{1}, std::multiplies()),
      .batch = input[0],
      .groups = groups,
      .inputs = filter.back(),
      .outputs = filter[0] / groups};
  for (size_t i = 0; i < strides.size(); ++i)
    parameters.axes.at(i) = {input[i + 1], filter[i + 1], output[i + 1],
                             padding[i],   strides[i],    dilations[i]};
  return std::make_unique<Fallback<ConvolutionParameters>>(parameters, std::move(kernel), stream);
}

std::string ToString(const Gemm& gemm) {
  return "a matmul of " + Listed({gemm.batch, gemm.m, gemm.k}) + " by " +
         Listed({gemm.batch, gemm.k, gemm.n});
}

std::string ToString(const Convolution& convolution) {
  const bool is_forward = convolution.direction == Convolution::Direction::kForward;
  return (is_forward ? "a convolution of " : "a gradient of a convolution of ") +
         Listed(convolution.input) + " to " + Listed(convolution.output);
}

}  // namespace sluice::cuda
