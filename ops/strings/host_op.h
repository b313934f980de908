// Ops that are plain functions from tensors to tensors. A run is cut around them, so that the ops
// before and after are still compiled once, for all sizes.
//
//   .expand = OnHost([](const HostCall& op) { return Lower(op[0]); })

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/op_def.h"

namespace sluice {

using HostCall = OpArguments<Tensor>;
using Tensors = OneOrMany<Tensor>;

// The expansion of an op that `function` computes. It must have no effect, as it may run twice.
std::function<Values(const Expansion&)> OnHost(std::function<Tensors(const HostCall&)> function);

// Collects the elements of a tensor of strings, within `limits::kStringBytes`.
class StringsBuilder {
 public:
  void Add(std::string element);
  int64_t size() const { return std::ssize(elements_); }

  Tensor Finish(Dims dims) && { return Tensor::Strings(std::move(dims), std::move(elements_)); }
  Tensor Finish() && { return std::move(*this).Finish({size()}); }

 private:
  std::vector<std::string> elements_;
  uint64_t length_ = 0;
};

// In row-major order. An error of `body` comes to say which of the strings it is about.
void ForEachString(const Tensor& strings, absl::FunctionRef<void(std::string_view)> body);

// A string as a message shows it: in quotes, escaped, and cut short.
std::string Shown(std::string_view text);

}  // namespace sluice
