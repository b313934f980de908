#include "importers/tensorflow/op_emitter.h"

#include <algorithm>
#include <bit>

#include "frontend/basic_ops.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/task_binding.h"
#include "ops/random.h"

namespace sluice::tensorflow {
namespace {

// Until after this version, a placeholder of unknown shape was written like a scalar one.
constexpr int kLastAmbiguousScalarVersion = 21;

const OpDef& kNoiseShape = RegisterOp({
    .name = "tf.NoiseShape",
    .expand =
        [](const Expansion& op) { return Zeros(op, op.Get<DType>("dtype"), KnownSizes(op, 0)); },
});

void DeclareConstant(Node& node) {
  const auto& value = node.attributes.Get<Tensor>("value");
  if (node.types[0].dtype != value.dtype()) {
    Fail("type-mismatch", "a constant is declared as %s, but holds %s",
         ToString(node.types[0].dtype), ToString(value.dtype()));
  }
  node.types[0].shape = node.attributes.GetOr("value.sizes", value.dims());
  if (!node.attributes.Has("value.sizes")) node.op = &ConstantOp();
}

void DeclarePlaceholder(const std::string& op, int producer, Node& node) {
  Shape shape = node.attributes.GetOr("shape", Shape::UnknownRank());
  if (op == "Placeholder" && producer <= kLastAmbiguousScalarVersion && shape.rank() == 0)
    shape = Shape::UnknownRank();
  node.attributes.Set("shape", shape);
  node.types[0].shape = shape;
  node.op = op == "PlaceholderWithDefault" ? &PlaceholderWithDefaultOp() : &PlaceholderOp();
}

}  // namespace

Diagnostic UnsupportedOp(const std::string& name) {
  return {.code = "unsupported-op",
          .message = "the TensorFlow op `" + name + "` is not supported",
          .help = "feeding a node's outputs cuts it out of the run"};
}

std::vector<std::string> StateOpNames() {
  return {"DisableCopyOnRead", "IsVariableInitialized", "TensorArrayGrad",    "TensorArrayGradV2",
          "TensorArrayGradV3", "VarHandleOp",           "VarIsInitializedOp", "Variable",
          "VariableV2"};
}

Emitted OpEmitter::Emit(Task& task) {
  const std::string& name = task.record.op;
  if (IsVariable(task.record)) return variables_.EmitVariable(task);
  if (name == "IsVariableInitialized" || name == "VarIsInitializedOp")
    return variables_.EmitTest(task);
  if (IsGradientArray(task.record)) return arrays_.EmitGradientArray(task);
  if (std::ranges::binary_search(TableOpNames(), name)) return tables_.Emit(task);
  if (name == "Identity" || name == "RefIdentity" || name == "DisableCopyOnRead")
    return Forward(emitter_, task, 1);
  if (name == "IdentityN") return Forward(emitter_, task, task.inputs.size());

  const ElementType* type = DeclaredType(task.record, "T");
  const bool is_of_lists =
      type != nullptr && type->name == "variant" && (name == "AddN" || name == "ZerosLike");
  const TensorFlowOp* op = FindTensorFlowOp(is_of_lists ? "_" + name + "OfLists" : name);
  if (type != nullptr && type->dtype == kString && (name == "Add" || name == "AddV2"))
    op = FindTensorFlowOp("_AddOfStrings");
  if (op == nullptr) throw Error(UnsupportedOp(name));
  switch (op->access) {
    case Access::kRead:
    case Access::kUpdate:
    case Access::kOverwrite:
      return variables_.EmitAccess(task, *op);
    case Access::kNewArray:
    case Access::kReadArray:
    case Access::kWriteArray:
      return arrays_.EmitAccess(task, *op);
    case Access::kUniform:
    case Access::kNormal:
    case Access::kTruncatedNormal:
    case Access::kSeeded:
      return EmitRandom(task, *op);
    case Access::kNone:
      break;
  }
  Node node = Bind(task, *op);
  if (name == "Const") DeclareConstant(node);
  if (name.starts_with("Placeholder")) DeclarePlaceholder(name, model_.producer, node);
  if (name == "Squeeze") node.attributes.Set(kKeepsScalarsAttr, true);
  return AsEmitted(emitter_.AddOwn(task, std::move(node)));
}

Emitted OpEmitter::EmitRandom(Task& task, const TensorFlowOp& op) {
  const NodeRecord& record = task.record;
  const bool is_seeded = op.access == Access::kSeeded;
  const DType dtype =
      is_seeded || record.types.contains("Tout") ? kF64 : RequiredType(record, "dtype");
  const Value shape =
      is_seeded ? emitter_.AddConstant(task, Tensor::Zeros(kI32, {0})) : Input(task, 0).value;
  const Node zeros = {
      .op = &kNoiseShape, .inputs = {shape}, .attributes = {{"dtype", dtype}}, .types = {{dtype}}};
  if (!IsFloat(dtype))
    Fail("type-mismatch", "`%s` gives floats, not %s", record.op, ToString(dtype));
  const Like like = Value(&emitter_.AddHelper(task, "shape", zeros), 0);
  const auto seed = static_cast<uint64_t>(record.attributes.GetOr<int64_t>("seed", 0));
  const auto second = static_cast<uint64_t>(record.attributes.GetOr<int64_t>("seed2", 0));
  RandomOptions options = {.per_session = seed == 0 && second == 0};
  if (!options.per_session) options.seed = std::rotl(seed, 32) ^ second;

  // No name in a sound file has a tilde, so these take none that a later node needs.
  const ContextChange scope(emitter_.store(),
                            [&](BuildContext& context) { context.name_prefix = task.name + "~"; });
  auto* draw = op.access == Access::kNormal ? RandomNormal : TruncatedNormal;
  if (op.access == Access::kUniform || is_seeded) draw = RandomUniform;
  task.inputs.push_back({draw(like, 0, 1, options, Location::current())});
  emitter_.NoteChange();
  return AsEmitted(emitter_.AddOwn(task, Bind(task, op)));
}

}  // namespace sluice::tensorflow
