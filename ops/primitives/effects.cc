// The primitives with an effect. Only `assert` and `all_reduce` can fail: everything else is total,
// so kernels fuse with no error paths.

#include "core/elements.h"
#include "frontend/node_store.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/reduction.h"

namespace sluice::primitive {
namespace {

// " (at [1, 2] of the indices)"; nothing for a scalar.
std::string Whereabouts(int64_t position, const Dims& dims) {
  if (dims.empty()) return "";
  Dims index;
  for (const int64_t stride : RowMajorStrides(dims)) {
    index.push_back(position / stride);
    position %= stride;
  }
  return " (at " + ToString(index) + " of the indices)";
}

std::string FirstOutOfRange(const Tensor& indices, int64_t limit) {
  const std::vector<int64_t> values = Elements<int64_t>(indices);
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (values[i] >= 0 && values[i] < limit) continue;
    return absl::StrFormat(": %s%s is not in [0, %d)", ElementToString(indices, i),
                           Whereabouts(i, indices.dims()), limit);
  }
  return "";
}

Tensor EvaluateAssert(const Evaluation& op) {
  if (op[0].item<bool>()) return {};
  std::string message = op.Get<std::string>("message");
  for (const Tensor& data : op.inputs.subspan(1)) {
    message += op.attributes.Has("limit") ? FirstOutOfRange(data, op.Get<int64_t>("limit"))
                                          : "; " + ToString(data);
  }
  throw Error(Diagnostic{.code = op.Get<std::string>("code"), .message = message});
}

const OpDef& kAssert = RegisterOp({
    .name = "assert",
    .infer =
        [](const Inference& op) {
          Expect(op[0] == TensorType{kBool, {}}, "a scalar bool");
          return Types();
        },
    .evaluate = EvaluateAssert,
    .role = Role::kEffect,
});

Tensor EvaluatePrint(const Evaluation& op) {
  std::string line = op.Get<std::string>("message");
  for (const Tensor& data : op.inputs) {
    line +=
        (line.empty() ? "" : " ") + (data.rank() == 0 ? ElementToString(data, 0) : ToString(data));
  }
  return Tensor::Vector(std::vector<uint8_t>(line.begin(), line.end()));
}

const OpDef& kPrint = RegisterOp({.name = "print",
                                  .infer = [](const Inference&) { return Types(); },
                                  .evaluate = EvaluatePrint,
                                  .role = Role::kEffect});

}  // namespace

void Assert(Value condition, const std::string& code, const std::string& message,
            const std::vector<Value>& data) {
  std::vector<Operand> operands = {condition};
  operands.insert(operands.end(), data.begin(), data.end());
  ApplyMany(kAssert, operands, {{"code", code}, {"message", message}}, 0);
}

void Print(NodeStore& store, const std::string& message, const std::vector<Value>& data) {
  store.Apply({.op = &kPrint, .inputs = data, .attributes = {{"message", message}}, .outputs = 0});
}

void AssertInRange(Value indices, int64_t limit) {
  // As unsigned numbers, negative indices are the largest.
  const Value all_in_range = All(Cast(indices, kU64) < limit);
  ApplyMany(
      kAssert, {all_in_range, indices},
      {{"code", "index-out-of-range"}, {"message", "an index is out of range"}, {"limit", limit}},
      0);
}

}  // namespace sluice::primitive
