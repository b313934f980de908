// The primitives with an effect. Only `assert` and `all_reduce` can fail: everything else is total,
// so kernels fuse with no error paths.

#include <algorithm>
#include "absl/strings/str_split.h"
#include "core/elements.h"
#include "frontend/node_store.h"
#include "frontend/provenance.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

constexpr Attr<bool> kOpenLimitAttr("open_limit", false);
constexpr Attr<std::string> kCodeAttr("code");
constexpr Attr<std::string> kLoopsAttr("loops", Presence::kDefaulted);
constexpr Attr<int64_t> kLimitAttr("limit", Presence::kOptional);

std::string FirstOutOfRange(const Tensor& indices, int64_t limit) {
  const std::vector<int64_t> values = Elements<int64_t>(indices);
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (values[i] >= 0 && values[i] < limit) continue;
    return absl::StrFormat(": %s%s is not in [0, %d)", ElementToString(indices, i),
                           Whereabouts(i, indices.dims(), "indices"), limit);
  }
  return "";
}

std::string FirstZero(const Tensor& divisor) {
  const std::vector<int64_t> values = Elements<int64_t>(divisor);
  return Whereabouts(std::ranges::find(values, 0) - values.begin(), divisor.dims(), "divisor");
}

// The inputs are the condition, the data, then the iteration of each of the `loops`. With
// `open_limit`, the data are indices and then their limit.
Tensor EvaluateAssert(const Evaluation& op) {
  if (op[0].item<bool>()) return {};
  Diagnostic diagnostic = {op.Get(kCodeAttr), op.Get(kMessageAttr)};
  const std::vector<std::string> loops =
      absl::StrSplit(op.Get(kLoopsAttr), '\n', absl::SkipEmpty());
  const size_t first_iteration = op.inputs.size() - loops.size();
  for (size_t i = 0; i < loops.size(); ++i)
    diagnostic.iterations.push_back({loops[i], op[first_iteration + i].item<int64_t>()});
  if (op.Has(kOpenLimitAttr)) {
    diagnostic.message += FirstOutOfRange(op[1], op[2].item<int64_t>());
    throw Error(diagnostic);
  }
  for (size_t i = 1; i < first_iteration; ++i) {
    if (op.Has(kLimitAttr)) {
      diagnostic.message += FirstOutOfRange(op[i], op.Get(kLimitAttr));
    } else {
      diagnostic.message +=
          diagnostic.code == "division-by-zero" ? FirstZero(op[i]) : "; " + ToString(op[i]);
    }
  }
  throw Error(diagnostic);
}

const OpDef& kAssert = RegisterOp({
    .name = "assert",
    .attributes = {kCodeAttr, kMessageAttr, kLoopsAttr, kLimitAttr, kOpenLimitAttr},
    .traits = {Kind::kOpaque},
    .infer =
        [](const Inference& op) {
          Expect(op[0] == TensorType{kBool, {}}, "a scalar bool");
          return Types();
        },
    .evaluate = EvaluateAssert,
    .role = Role::kEffect,
});

Tensor EvaluatePrint(const Evaluation& op) {
  std::string line = op.Get(kMessageAttr);
  for (const Tensor& data : op.inputs) {
    line +=
        (line.empty() ? "" : " ") + (data.rank() == 0 ? ElementToString(data, 0) : ToString(data));
  }
  return Tensor::Vector(std::vector<uint8_t>(line.begin(), line.end()));
}

const OpDef& kPrint = RegisterOp({.name = "print",
                                  .attributes = {kMessageAttr},
                                  .traits = {Kind::kOpaque},
                                  .infer = [](const Inference&) { return Types(); },
                                  .evaluate = EvaluatePrint,
                                  .role = Role::kEffect,
                                  .is_observable = true});

void AddAssert(Value condition, const std::vector<Value>& data, Attributes attributes) {
  std::vector<Operand> operands = {condition};
  operands.insert(operands.end(), data.begin(), data.end());
  const BuildContext context = condition.node()->store->context();
  std::string loops;
  for (const auto& [loop, index] : ProvenanceOf(context.provenance).iterations) {
    loops += (loop->name.empty() ? loop->op->name : Printable(loop->name)) + "\n";
    operands.emplace_back(index);
  }
  if (!loops.empty()) attributes.Set(kLoopsAttr, loops);
  ApplyMany(kAssert, operands, std::move(attributes), 0);
}

}  // namespace

void Assert(Value condition, const std::string& code, const std::string& message,
            const std::vector<Value>& data) {
  AddAssert(condition, data, {{kCodeAttr, code}, {kMessageAttr, message}});
}

void Print(NodeStore& store, const std::string& message, const std::vector<Value>& data) {
  store.Apply(
      {.op = &kPrint, .inputs = data, .attributes = {{kMessageAttr, message}}, .outputs = 0});
}

void AssertInRange(Value indices, Size limit) {
  NodeStore& store = *indices.node()->store;
  // As unsigned numbers, negative indices are the largest.
  const Value all_in_range = AllTrue(Cast(indices, kU64) < SizeValue(store, limit, kU64));
  Attributes attributes = {{kCodeAttr, "index-out-of-range"},
                           {kMessageAttr, "an index is out of range"}};
  std::vector<Value> data = {indices};
  if (limit.is_constant()) {
    attributes.Set(kLimitAttr, limit.example());
  } else {
    attributes.Set(kOpenLimitAttr, true);
    data.push_back(SizeValue(store, limit));
  }
  AddAssert(all_in_range, data, std::move(attributes));
}

}  // namespace sluice::primitive
