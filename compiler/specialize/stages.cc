#include "compiler/specialize/stages.h"

#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "compiler/specialize/specializer.h"
#include "frontend/basic_ops.h"
#include "frontend/graph.h"

namespace sluice {
namespace {

// A count is the first size of a feed that has no elements, and that no graph uses.
Value CountFeed(int stage) {
  static const auto* const graph = new Graph([] {
    Graph counts;
    for (int i = 0; i < kMaxSelectors; ++i)
      counts.Placeholder(absl::StrCat("count_", i), kU8, {Dim(), 0});
    return counts;
  }());
  return {NodeStore::Of(*graph).nodes()[stage], 0};
}

}  // namespace

void AdvanceStage(Request& request, int64_t count) {
  static const auto* const empty = new Tensor;
  request.feeds.push_back({.value = CountFeed(request.stage.value()++),
                           .type = {kU8, {count, 0}},
                           .tensor = empty,
                           .is_passed = true});
}

Selected Specializer::EndStage(const SelectorCall& call) {
  if (!failures_.empty()) throw Skipped();
  if (stages_behind_ == kMaxSelectors)
    Fail(kDynamicShape, "more than %d sizes depend on data", kMaxSelectors);
  const std::vector<Value> handed = HandedOn();
  if (stages_behind_ == request_.stage) {
    result_.stage_end = {call.selector, call.operands.size()};
    result_.fetches = call.operands;
    result_.fetches.insert(result_.fetches.end(), handed.begin(), handed.end());
    throw StageEnded();
  }
  store_->TakeEffects();  // An earlier stage has had them.
  const Size count = CountOfStage(stages_behind_++);
  const Value elements(&store_->Insert({.op = &PlaceholderOp(),
                                        .types = {{kI64, Sizes{(count * call.width) + call.extra}}},
                                        .origin = store_->context().origin}),
                       0);
  result_.feeds.insert(result_.feeds.end(), handed.begin(), handed.end());
  result_.feeds.push_back(elements);
  return {count, elements};
}

Size Specializer::CountOfStage(int stage) const {
  return result_.feeds[request_.feeds.size() - request_.stage.value() + stage]
      .shape()
      .symbolic_sizes()[0];
}

// What comes from variables and constants alone is made again, so that it can be folded and packed.
std::vector<Value> Specializer::HandedOn() const {
  std::unordered_set<ValueKey> given;
  std::unordered_set<const Node*> from_feeds;
  for (const Value feed : result_.feeds) {
    given.insert(KeyOf(feed));
    from_feeds.insert(feed.node());
  }
  const auto is_from_feeds = [&](Value x) { return from_feeds.contains(x.node()); };
  for (const Node* node : store_->nodes()) {
    if (!node->regions.empty() || std::ranges::any_of(node->inputs, is_from_feeds))
      from_feeds.insert(node);
  }
  std::vector<Value> handed;
  for (const Value x : StillWanted()) {
    const bool is_plain = x.dtype() != DType::kUnknown && x.dtype() != kString && x.dtype() != kC64;
    if (is_plain && x.node()->region == nullptr && is_from_feeds(x) &&
        given.insert(KeyOf(x)).second)
      handed.push_back(x);
  }
  return handed;
}

// There would be a program for each of its values.
void Specializer::RequireOpenCounts() const {
  const auto* reader = static_cast<const Node*>(result_.sizes->first_to_pin());
  for (int stage = 0; reader != nullptr && stage < stages_behind_; ++stage) {
    const Size count = CountOfStage(stage);
    if (count.example() > 1 && result_.sizes->Resolve(count).is_constant()) {
      throw Error(
          Blame(*reader, {.code = kDynamicShape,
                          .message = "the op needs the value of a size that depends on data"}));
    }
  }
}

}  // namespace sluice
