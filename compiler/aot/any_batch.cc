#include "compiler/aot/any_batch.h"

#include "compiler/aot/rebuild.h"
#include "compiler/aot/shape_arithmetic.h"
#include "frontend/basic_ops.h"
#include "ops/primitives/attributes.h"

namespace sluice::aot {
namespace {

// Primes, which a model's own sizes are unlikely to equal or to divide.
constexpr std::array<int64_t, 2> kSmallProbes = {1009, 1013};
// The first that works bounds the batch. A larger one may overflow a shape, or pass a threshold.
constexpr std::array<int64_t, 3> kLargeProbes = {1 << 20, 1 << 16, 1 << 12};
constexpr int64_t kMaxConstantElements = 1 << 24;

Probe MakeProbe(const AnyBatch::Specializer& specialize, int64_t batch) {
  try {
    return {batch, specialize(batch)};
  } catch (const Error& error) {
    std::vector<Diagnostic> reasons = error.diagnostics();
    for (Diagnostic& reason : reasons) {
      reason.notes.push_back(absl::StrFormat("a batch of %d was tried for `?`", batch));
      if (!reason.help.empty()) continue;
      reason.help =
          "if only some sizes suit the model, give one with `--shape`, or list them with "
          "`--batch-sizes`";
    }
    throw Error(reasons);
  }
}

void RequireNoWrites(const Specialization& graph) {
  for (const auto& [placeholder, written] : graph.variables) {
    if (written.node() == nullptr) continue;
    RefuseBatch(*written.node(), "changes the variable `" + placeholder->origin->name +
                                     "`, which happens once for the whole batch");
  }
}

bool HasHugeConstant(const Probes& probes, int64_t batch) {
  return std::ranges::any_of(probes.first().nodes, [&](const Node* node) {
    return node->op == &ConstantOp() && probes.BatchAxis({node, 0}) &&
           ElementCount(probes.SizesAt({node, 0}, 1)) > kMaxConstantElements / batch;
  });
}

}  // namespace

AnyBatch::AnyBatch(std::vector<Probe> probes)
    : probes_(std::move(probes)), layouts_(AnalyzeRows(probes_)) {
  CheckShapeArithmetic(probes_);
}

AnyBatch AnyBatch::Show(const Specializer& specialize) {
  std::vector<Probe> probes;
  for (const int64_t batch : kSmallProbes)
    RequireNoWrites(probes.emplace_back(MakeProbe(specialize, batch)).graph);
  const AnyBatch small(probes);
  const auto up_to = [&](int64_t batch) {
    return AnyBatch({probes[0], probes[1], MakeProbe(specialize, batch)});
  };
  for (const int64_t batch : std::span(kLargeProbes).first(kLargeProbes.size() - 1)) {
    try {
      if (!HasHugeConstant(small.probes_, batch)) return up_to(batch);
    } catch (const Error&) {
      continue;
    }
  }
  return up_to(kLargeProbes.back());
}

Specialization AnyBatch::For(int64_t batch) const {
  return Edited(probes_.first().graph, [&](Node& node) {
    const Node& original = *probes_.first().nodes[node.id];
    for (int i = 0; i < std::ssize(node.types); ++i)
      node.types[i].shape = probes_.SizesAt({&original, i}, batch);
    if (node.op == &ConstantOp())
      node.attributes.Set(kValueAttr, probes_.ConstantAt(original, batch));
    if (node.attributes.Has(primitive::kResultSizesAttr))
      node.attributes.Set(primitive::kResultSizesAttr, node.types[0].shape.sizes());
  });
}

}  // namespace sluice::aot
