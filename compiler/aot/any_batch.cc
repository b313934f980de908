#include "compiler/aot/any_batch.h"

#include "core/sizes/size_program_builder.h"

namespace sluice::aot {
namespace {

// A prime, which a model's own sizes are unlikely to equal or to divide.
constexpr int64_t kExampleBatch = 1009;
// A model may bound its batch, but not below the first of these.
constexpr int64_t kLeastBound = 1 << 12;
constexpr int64_t kLargestBatch = 1 << 20;

Specialization SpecializeAt(int64_t batch, Request request,
                            const AnyBatch::Specializer& specialize) {
  for (Request::Feed& feed : request.feeds) {
    for (size_t axis = 0; axis < feed.symbols.size(); ++axis) {
      if (feed.symbols[axis] == 0) continue;
      feed.symbols[axis] = 1;
      feed.type.dims[axis] = batch;
    }
  }
  try {
    return specialize(request, std::make_shared<symbolic::SizeSpace>());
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

Specialization WithoutWrites(Specialization graph) {
  for (const auto& [placeholder, written] : graph.variables) {
    if (written.node() == nullptr) continue;
    RefuseBatch(*written.node(), "changes the variable `" + placeholder->origin->name +
                                     "`, which happens once for the whole batch");
  }
  return graph;
}

// The guards of `space` hold for each batch from 2 up to it.
int64_t LargestServed(symbolic::SizeSpace& space, const Request& request) {
  const symbolic::SizeProgram guards = symbolic::SizeProgramBuilder(space).Finish();
  Dims table;
  std::vector<size_t> open;
  for (const Request::Feed& feed : request.feeds) {
    for (size_t axis = 0; axis < feed.type.dims.size(); ++axis) {
      if (feed.symbols[axis] != 0) open.push_back(table.size());
      table.push_back(feed.type.dims[axis]);
    }
  }
  int64_t batch = 1;
  for (; batch < kLargestBatch; ++batch) {
    for (const size_t entry : open) table[entry] = batch + 1;
    if (!guards.Run(table)) break;
  }
  return batch;
}

// The first node of `usual` that `other` does not have in the same place.
const Node& FirstDifference(const Specialization& usual, const Specialization& other) {
  const std::vector<const Node*> nodes = usual.store->nodes();
  const auto is_alike = [](const Node* a, const Node* b) {
    return a->op == b->op && a->origin == b->origin;
  };
  const auto own = std::ranges::mismatch(nodes, other.store->nodes(), is_alike).in1;
  return own != nodes.end() ? **own : *nodes.back();
}

}  // namespace

AnyBatch::AnyBatch(const Request& request, const Specializer& specialize)
    : sizes_(WithoutWrites(SpecializeAt(kExampleBatch, request, specialize))),
      layouts_(AnalyzeRows(sizes_)),
      largest_batch_(LargestServed(*sizes_.graph().sizes, request)) {
  if (largest_batch_ >= kLeastBound) return;
  const int64_t batch = largest_batch_ + 1;
  RefuseBatch(FirstDifference(sizes_.graph(), SpecializeAt(batch, request, specialize)),
              absl::StrFormat("does something else for a batch of %d", batch));
}

}  // namespace sluice::aot
