// `SequenceMap`, as a loop that appends to a sequence for each output.

#include "frontend/control_flow.h"
#include "importers/onnx/ops/sequences.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

namespace sluice::onnx {
namespace {

TensorType OfFirstElementType(const Inference& op) { return {op[0].dtype}; }

// Of the first input, which every other sequence among the inputs must share.
Value ExpandCommonLength(const Expansion& op) {
  const Value length = SequenceOf(op[0]).length;
  for (const Value input : op.inputs.subspan(1)) {
    if (!IsList(input)) continue;
    const Value own = SequenceOf(input).length;
    primitive::Assert(Equal(own, length), "shape-mismatch",
                      "the sequences' lengths differ:", {length, own});
  }
  return length;
}

const OpDef& kCommonLength = RegisterComposite(
    "onnx.sequence.CommonLength", {}, [](const Inference&) { return TensorType{kI32, {}}; },
    ExpandCommonLength);

const OpDef& kEmpty = RegisterComposite(
    "onnx.sequence.Empty", {},
    [](const Inference& op) { return TensorType{op.Get<DType>("dtype")}; },
    [](const Expansion& op) { return EmptySequence(op.store, op.Get<DType>("dtype")); });

// A tensor is the same for every position.
const OpDef& kSample = RegisterComposite(
    "onnx.sequence.Sample", {}, OfFirstElementType,
    [](const Expansion& op) { return IsList(op[0]) ? SequenceElement(op[0], op[1]) : op[0]; });

const OpDef& kAppend =
    RegisterComposite("onnx.sequence.Append", {}, OfFirstElementType,
                      [](const Expansion& op) { return Appended(op[0], op[1]); });

// The sequences exist before the body is recorded, so the body must declare what they hold.
DType DeclaredType(const Recording& op, size_t output) {
  const GraphRecord& body = *op.node.graphs.at("body");
  return body.declared_types.at(body.outputs[output]).dtype;
}

void Check(const Recording& op) {
  op.Require(op.HasInput(0), "a sequence");
  op.RequireInputsFrom(0);
  op.RequireGraph("body", op.inputs.size(), op.node.outputs.size());
  for (size_t i = 0; i < op.node.outputs.size(); ++i)
    op.Require(DeclaredType(op, i) != DType::kUnknown, "the types of its body's outputs");
}

std::vector<Value> Record(const Recording& op) {
  using State = std::vector<Value>;
  const Value length = Apply(kCommonLength, {op.inputs.begin(), op.inputs.end()});
  const Value zero = Graph(op.graph).Constant(0, kNowhere);
  State initial = {zero};
  for (size_t i = 0; i < op.node.outputs.size(); ++i)
    initial.push_back(Apply(kEmpty, {zero}, {{"dtype", DeclaredType(op, i)}}));
  const auto step = [&](State state) {
    State samples;
    for (const Value input : op.inputs) samples.push_back(Apply(kSample, {input, state[0]}));
    const State results = op.add_graph("body", samples);
    state[0] = Add(state[0], 1, kNowhere);
    for (size_t i = 1; i < state.size(); ++i) state[i] = Apply(kAppend, {state[i], results[i - 1]});
    return state;
  };
  const State last = While(
      initial, [&](const State& state) { return Less(state[0], length, kNowhere); }, step,
      kNowhere);
  return {last.begin() + 1, last.end()};
}

}  // namespace

const RecordedOps& SequenceOps() {
  static const auto* const ops = new RecordedOps{{"SequenceMap", {17, {"body"}, Check, Record}}};
  return *ops;
}

}  // namespace sluice::onnx
