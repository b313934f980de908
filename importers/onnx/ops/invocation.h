#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/op_def.h"

namespace sluice::onnx {

// What a node carries beside the attributes of its op. No attribute of ONNX's has such a name.
inline constexpr const char* kOpsetAttribute = "@opset";
// For each input of the node, its place among the op's inputs, of which some may be left out.
inline constexpr const char* kPositionsAttribute = "@positions";
inline constexpr const char* kOutputsAttribute = "@outputs";

// An expansion whose inputs are numbered as in the op's specification.
struct Invocation : Expansion {
  int64_t opset() const { return Get<int64_t>(kOpsetAttribute); }
  // How many outputs the node has. An expansion may return more, which are dropped.
  int64_t outputs() const { return Get<int64_t>(kOutputsAttribute); }

  bool HasInput(size_t index) const {
    return index < inputs.size() && inputs[index].node() != nullptr;
  }
  // Empty if it is left out.
  Value Optional(size_t index) const { return HasInput(index) ? inputs[index] : Value(); }
  // NOLINTNEXTLINE(*-shadowing-base-method): it also refuses an input that is left out.
  const Value& operator[](size_t index) const;
  // An input of one element, as a scalar.
  Value Scalar(size_t index, std::string_view role) const;
  // The same for one that decides a shape.
  double KnownNumber(size_t index, std::string_view role) const;

  bool Has(std::string_view name) const { return attributes.Has(name); }
  bool Flag(std::string_view name, bool fallback = false) const;
  int64_t Int(std::string_view name, int64_t fallback) const;
  double Float(std::string_view name, double fallback) const;
  Dims Ints(std::string_view name) const;
  std::vector<double> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  // A string that must be one of `choices`, of which the first is the default.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  // An element type, given by its number.
  DType Type(std::string_view name, DType fallback) const;
  // The attribute `axis`, in [0, rank).
  int Axis(int64_t fallback, int rank) const;

  // A list that was an attribute in early opsets and is an input in later ones.
  Dims IntsOrInput(std::string_view name, size_t input, const Dims& fallback = {}) const;
};

}  // namespace sluice::onnx
