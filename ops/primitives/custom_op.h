// An op of your own, written in C++. It runs on the CPU, inside compiled steps and loops.
//
//   const CustomOp kTwice("acme.Twice",
//       {.type_rule = [](absl::Span<const TensorType> inputs) { return inputs[0]; },
//        .kernel = [](absl::Span<const Tensor> inputs, Tensor& result) {
//          std::ranges::transform(inputs[0].data<float>(), result.mutable_data<float>().begin(),
//                                 [](float x) { return 2 * x; });
//          return absl::OkStatus();
//        }});
//   Value y = kTwice({x});

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "frontend/value.h"

namespace sluice {

// What one of these returns or throws as an error is reported at the line that used the op.
struct CustomOpDefinition {
  // Checks the inputs, and gives the result's type. It is called when a node is made, with shapes
  // that may be partly unknown, and again when they are known. If it only copies and compares
  // dimensions, one program serves all sizes; each `Dim::size` that it reads is compiled for.
  std::function<absl::StatusOr<TensorType>(absl::Span<const TensorType> inputs)> type_rule;
  // Writes every element of `result`, from the inputs alone. Several threads may call it at once.
  // It must neither keep `result` nor use a session.
  std::function<absl::Status(absl::Span<const Tensor> inputs, Tensor& result)> kernel;
  // Optional. From the result's gradient to that of each input, with any ops, custom ones too. An
  // empty `Value` stands for zeros.
  std::function<std::vector<Value>(const std::vector<Value>& inputs, Value result, Value gradient)>
      gradient;
};

class CustomOp {
 public:
  // Registers it for the life of the process. A saved graph refers to it by this name. If the name
  // is taken, or a function is lacking, each node that this object makes says so.
  CustomOp(std::string name, CustomOpDefinition definition);

  Value operator()(const std::vector<Operand>& inputs,
                   Location location = Location::current()) const;

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::string problem_;
};

}  // namespace sluice
