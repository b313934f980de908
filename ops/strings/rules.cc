#include "ops/strings/rules.h"

#include <algorithm>

#include "core/limits.h"
#include "frontend/basic_ops.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/strided.h"
#include "ops/primitives/type_rules.h"
#include "ops/strings/host_op.h"

namespace sluice {
namespace {

Tensor Numbered(const Dims& dims, int64_t first) {
  return Tensor::Of(dims, AxisRange(first, first + ElementCount(dims)));
}

// The op is evaluated on the positions of the strings.
Tensor Moved(const Call& call, std::span<const Tensor> operands, const Dims& dims) {
  if (call.op->name == "reshape") return operands[0].Reshaped(dims);
  StringBytes(ElementCount(dims), 0);
  std::vector<const std::string*> sources;
  std::vector<Tensor> numbered;
  for (const Tensor& operand : operands) {
    const bool has_strings = operand.dtype() == kString;
    numbered.push_back(has_strings ? Numbered(operand.dims(), std::ssize(sources)) : operand);
    if (!has_strings) continue;
    for (const std::string& element : operand.strings()) sources.push_back(&element);
  }
  const Tensor positions = call.op->evaluate({{numbered, call.attributes}, {kI64, dims}});
  uint64_t length = 0;
  for (const int64_t position : positions.data<int64_t>()) length += sources[position]->size();
  StringBytes(positions.size(), length);
  std::vector<std::string> elements;
  elements.reserve(positions.size());
  for (const int64_t position : positions.data<int64_t>()) elements.push_back(*sources[position]);
  return Tensor::Strings(dims, std::move(elements));
}

Tensor Compared(const Tensor& a, const Tensor& b, const Dims& dims, bool equal) {
  Tensor result = Tensor::Uninitialized(kBool, dims);
  auto next = result.mutable_data<bool>().begin();
  ForEachPosition(
      dims, BroadcastView(a.dims(), dims), BroadcastView(b.dims(), dims),
      [&](int64_t i, int64_t j) { *next++ = (a.strings()[i] == b.strings()[j]) == equal; });
  return result;
}

// A check or a print shows its strings after its message, and before its numbers.
std::vector<Value> WithStringsInMessage(NodeStore& store, Call call) {
  std::string message = call.attributes.Get(primitive::kMessageAttr);
  for (const Value input : call.inputs) {
    if (input.dtype() != kString) continue;
    const Tensor text = store.ToHost(input);
    message += (message.empty() ? "" : " ") +
               (text.rank() == 0 ? Printable(text.strings()[0]) : ToString(text));
  }
  std::erase_if(call.inputs, [](Value input) { return input.dtype() == kString; });
  call.attributes.Set(primitive::kMessageAttr, std::move(message));
  return store.Apply(std::move(call));
}

}  // namespace

bool MakesEmptyString(const Call& call) {
  return call.op == &NumberOp() && call.attributes.Get(kDTypeAttr) == kString;
}

std::optional<std::vector<Value>> ApplyToStrings(NodeStore& store, const Call& call,
                                                 std::span<const TensorType> results) {
  const bool takes = std::ranges::count(call.inputs, kString, &Value::dtype) > 0;
  const bool gives = std::ranges::count(results, kString, &TensorType::dtype) > 0;
  const std::string& name = call.op->name;
  // A list only holds on to them.
  if ((!takes && !gives) || call.op == &ConstantOp() || name == "List") return std::nullopt;
  if (call.op->role == Role::kReroute || (name == "cast" && takes && gives))
    return std::vector{call.inputs[0]};
  if (call.op->role == Role::kEffect) return WithStringsInMessage(store, call);
  // With this error, the host follows the branch or the loop as it runs.
  if (!call.op->evaluate)
    Fail("unsupported-dynamic-shape", "strings cannot pass through a compiled branch or loop");

  const bool compares = name == "equal" || name == "not_equal";
  if (!compares && !primitive::OnlyPicks(*call.op, call.attributes))
    Fail("unsupported-dtype", "`%s` %s strings is not supported", name, takes ? "of" : "to");
  return OnHost([&](const HostCall& op) {
    const Dims dims = results[0].shape.sizes();
    return compares ? Compared(op[0], op[1], dims, name == "equal") : Moved(call, op.inputs, dims);
  })({{call.inputs, call.attributes}, store});
}

}  // namespace sluice
