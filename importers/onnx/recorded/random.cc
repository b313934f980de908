// The standard leaves the generator open, so a seed gives Sluice's numbers and not another
// runtime's.

#include "ops/random.h"

#include <algorithm>
#include <bit>

#include "frontend/basic_ops.h"
#include "frontend/node.h"
#include "importers/common/arithmetic.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/recorded/recorded_ops.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

DType TypeOr(const Recording& op, DType fallback) {
  const auto number = op.node.attributes.GetOr<int64_t>("dtype", 0);
  return number != 0 ? ElementType(number) : fallback;
}

RandomOptions OptionsOf(const Recording& op) {
  const Attributes& attributes = op.node.attributes;
  if (!attributes.Has("seed")) return {.per_session = true};
  // Only this op's seed is an integer.
  if (op.node.callee.name == "Dropout")
    return {static_cast<uint64_t>(attributes.Get<int64_t>("seed"))};
  return {std::bit_cast<uint64_t>(attributes.Get<double>("seed"))};
}

template <size_t kInputs>
void Check(const Recording& op) {
  if (op.inputs.size() != kInputs || (kInputs > 0 && !op.HasInput(0)) ||
      op.node.outputs.size() != 1) {
    Fail("invalid-node", "`%s` has %s and 1 output", op.node.callee.name,
         CountOf(kInputs, "input"));
  }
  const Attributes& attributes = op.node.attributes;
  if (kInputs == 0) attributes.Get<Dims>("shape");
  for (const char* name : {"high", "low", "mean", "scale", "seed"}) attributes.GetOr(name, 0.0);
  attributes.GetOr<int64_t>("sample_size", 1);
  TypeOr(op, kF32);
}

Like ModelOf(const Recording& op) {
  if (op.HasInput(0)) return Cast(op.inputs[0], TypeOr(op, op.inputs[0].dtype()), kNowhere);
  return {op.graph, TypeOr(op, kF32), op.node.attributes.Get<Dims>("shape"), kNowhere};
}

std::vector<Value> Uniform(const Recording& op) {
  const Attributes& attributes = op.node.attributes;
  return {RandomUniform(ModelOf(op), attributes.GetOr("low", 0.0), attributes.GetOr("high", 1.0),
                        OptionsOf(op), kNowhere)};
}

std::vector<Value> Normal(const Recording& op) {
  const Attributes& attributes = op.node.attributes;
  return {RandomNormal(ModelOf(op), attributes.GetOr("mean", 0.0), attributes.GetOr("scale", 1.0),
                       OptionsOf(op), kNowhere)};
}

std::vector<Value> Bernoulli(const Recording& op) {
  // The steps between f16's draws are larger than a small chance.
  const DType dtype = op.inputs[0].dtype();
  const Value chances = IsHalf(dtype) ? Cast(op.inputs[0], kF32, kNowhere) : op.inputs[0];
  const Value drawn = RandomUniform(chances, 0, 1, OptionsOf(op), kNowhere);
  return {Cast(Less(drawn, chances, kNowhere), TypeOr(op, dtype), kNowhere)};
}

// The largest of the logits, each with Gumbel noise, is a draw from their softmax.
std::vector<Value> Multinomial(const Recording& op) {
  const auto samples = op.node.attributes.GetOr<int64_t>("sample_size", 1);
  const Value logits =
      Tile(ExpandDims(Cast(op.inputs[0], kF64, kNowhere), 1, kNowhere), {1, samples, 1}, kNowhere);
  const Value drawn = RandomUniform(logits, 0, 1, OptionsOf(op), kNowhere);
  const Value noisy = Sub(logits, Log(Neg(Log(drawn, kNowhere), kNowhere), kNowhere), kNowhere);
  return {Cast(ArgMax(noisy, 2, kNowhere), TypeOr(op, kI32), kNowhere)};
}

// Before opset 12 only opset 6 could ask for training, and did so by default.
bool MayTrain(const NodeRecord& node, const std::vector<Value>& inputs, const Opsets& opsets) {
  if (opsets.contains("") && opsets.at("") < 7) {
    return std::ranges::none_of(node.attributes.entries(), [](const Attributes::Entry& entry) {
      const auto* flag = std::get_if<int64_t>(&entry.value);
      return entry.name == "is_test" && flag != nullptr && *flag != 0;
    });
  }
  if (inputs.size() < 3 || inputs[2].node() == nullptr) return false;
  const Node& mode = *inputs[2].node();
  return mode.op != &ConstantOp() ||
         !mode.attributes.Get<Tensor>("value").IdenticalTo(Tensor(false));
}

void CheckDropout(const Recording& op) {
  op.Require(op.HasInput(0) && op.inputs.size() <= 3 && op.node.outputs.size() <= 2,
             "one to three inputs, and at most two outputs");
  op.node.attributes.GetOr("ratio", 0.0);
  OptionsOf(op);
}

// The inputs are the data, the ratio, whether it trains, and uniform noise.
Values ExpandDropout(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kFloats);
  const Value ratio = Where(Reshape(op[2], {}), Cast(Reshape(op[1], {}), kF64), 0);
  primitive::Assert((ratio >= 0) & (ratio < 1), "invalid-argument",
                    "the ratio of a dropout must be in [0, 1), but is", {ratio});
  const Value is_kept = op[3] >= Cast(ratio, op[3].dtype());
  const Value x = AtLeastF32(op[0]);
  const Value y = Where(is_kept, x * Cast(1 / (1 - ratio), x.dtype()), 0);
  return std::vector{Cast(y, op[0].dtype()), is_kept};
}

const OpDef& kDropout = RegisterComposite(
    "onnx.random.Dropout", {},
    [](const Inference& op) { return std::vector<TensorType>{{op[0].dtype}, {kBool}}; },
    ExpandDropout);

std::vector<Value> Dropout(const Recording& op) {
  const Value noise =
      RandomUniform(Cast(op.inputs[0], kF32, kNowhere), 0, 1, OptionsOf(op), kNowhere);
  const Operand ratio = op.HasInput(1) ? Operand(op.inputs[1])
                                       : Operand(Tensor(op.node.attributes.GetOr("ratio", 0.5)));
  const Operand trains = op.HasInput(2) ? Operand(op.inputs[2]) : Operand(Tensor(true));
  return ApplyMany(kDropout, {op.inputs[0], ratio, trains, noise}, {}, 2);
}

}  // namespace

const RecordedOps& RandomOps() {
  static const auto* const ops = new RecordedOps{
      {"RandomUniform", {1, {"dtype", "high", "low", "seed", "shape"}, Check<0>, Uniform}},
      {"RandomUniformLike", {1, {"dtype", "high", "low", "seed"}, Check<1>, Uniform}},
      {"RandomNormal", {1, {"dtype", "mean", "scale", "seed", "shape"}, Check<0>, Normal}},
      {"RandomNormalLike", {1, {"dtype", "mean", "scale", "seed"}, Check<1>, Normal}},
      {"Bernoulli", {15, {"dtype", "seed"}, Check<1>, Bernoulli}},
      {"Dropout", {1, {"is_test", "ratio", "seed"}, CheckDropout, Dropout, MayTrain}},
      {"Multinomial", {7, {"dtype", "sample_size", "seed"}, Check<1>, Multinomial}},
  };
  return *ops;
}

}  // namespace sluice::onnx
