// Ops that bring values into a graph, hand them on or check them.

#include "absl/strings/str_cat.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/autodiff/gradients.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Values PassOn(const Expansion& op) { return std::vector(op.inputs.begin(), op.inputs.end()); }

// Only a constant whose last element repeats stays a "tf.Const".
Value ExpandConst(const Expansion& op) {
  const auto& listed = op.Get<Tensor>("value");
  const auto& sizes = op.Get<Dims>("value.sizes");
  if (listed.size() == 1) return Filled(op, listed.Reshaped({}), sizes);
  const Value head = op.Constant(listed);
  const Value last = Reshape(Slice(head, 0, {.start = -1}), {});
  return Reshape(Pad(head, {0}, {ElementCount(sizes) - listed.size()}, last), sizes);
}

Value ExpandEnsureShape(const Expansion& op) {
  if (const auto &wanted = op.Get<Shape>("shape");
      wanted.has_rank() &&
      !std::ranges::equal(wanted.dims(), op[0].shape().dims(),
                          [](const Dim& a, const Dim& b) { return Unify(a, b).has_value(); })) {
    Fail("shape-mismatch", "the graph requires the shape %s here, but the value is %s",
         ToString(op.Get<Shape>("shape")), ToString(op[0].type()));
  }
  return op[0];
}

Value ExpandCheckNumerics(const Expansion& op) {
  primitive::Assert(All(IsFinite(op[0])), "assertion-failed",
                    absl::StrCat("a value holds NaN or infinity: ",
                                 op.attributes.GetOr<std::string>("message", "")));
  return op[0];
}

Values ExpandAssert(const Expansion& op) {
  const auto message = op.attributes.GetOr<std::string>("message", "");
  primitive::Assert(OfRank(op[0], 0, "the condition"), "assertion-failed",
                    absl::StrCat("an assertion failed", message.empty() ? "" : ": ", message),
                    {op.inputs.begin() + 1, op.inputs.end()});
  return {};
}

// So many inputs are handed on, and the others shown.
template <size_t kHandedOn>
Values ExpandPrint(const Expansion& op) {
  primitive::Print(op.store, op.attributes.GetOr<std::string>("message", ""),
                   {op.inputs.begin() + kHandedOn, op.inputs.end()});
  return std::vector(op.inputs.begin(), op.inputs.begin() + kHandedOn);
}

Value ExpandToBool(const Expansion& op) {
  return op[0].rank() == 0 ? Cast(op[0], kBool) : op.Constant(ElementCount(SizesOf(op[0])) > 0);
}

const bool kRegistered = RegisterTensorFlowOps({
    // The graph builder turns these into the frontend's own ops.
    {"Placeholder PlaceholderV2", "-> dtype", PassOn},
    {"PlaceholderWithDefault", "dtype -> dtype", PassOn},
    {"Const", "-> dtype", ExpandConst},

    {"DeepCopy GuaranteeConst Identity RefIdentity Snapshot", "T -> T", PassOn},
    {"PreventGradient StopGradient", "T -> T",
     [](const Expansion& op) { return StopGradient(op[0]); }},
    {"ToBool", "T -> bool", ExpandToBool},
    {"IdentityN", "T... -> T...", PassOn},
    {"NoOp", "->", PassOn},
    {"Assert", "bool, T... ->", ExpandAssert},
    {"Print", "T, U... -> T", ExpandPrint<1>, Access::kNone, /*prints=*/true},
    {"PrintV2", "T... ->", ExpandPrint<0>, Access::kNone, /*prints=*/true},
    {"Empty", "i32 -> dtype",
     [](const Expansion& op) { return Zeros(op, op.Get<DType>("dtype"), KnownSizes(op, 0)); }},
    {"CheckNumerics CheckNumericsV2", "T -> T", ExpandCheckNumerics},
    {"EnsureShape", "T -> T", ExpandEnsureShape},
});

}  // namespace
}  // namespace sluice::tensorflow
