#include "runtime/train/pipeline_facts.h"

#include "absl/strings/str_cat.h"
#include "ops/data/data_ops.h"

namespace sluice::train {
namespace {

using data::Op;

// These bound the walks over datasets that share their inputs.
constexpr size_t kLongestOutline = 1000;
constexpr int kDeepestSearch = 16;

const Node* DatasetOf(const Iterator& iterator) {
  const Node* initializer = iterator.initializer().value().node();
  return initializer != nullptr && !initializer->defect ? initializer->inputs[1].node() : nullptr;
}

std::optional<Op> StageOf(const Node* node) {
  return node != nullptr && !node->defect && data::IsDataset(*node) ? data::OpOf(*node)
                                                                    : std::nullopt;
}

// The size or the count of a stage that has one, if it is a constant.
std::optional<int64_t> NumberOf(const Node& stage) {
  const std::optional<Tensor> number = data::ConstantOf(stage.inputs.at(1));
  if (!number || number->size() != 1) return std::nullopt;
  return number->Cast(kI64).item<int64_t>();
}

// Checkpoints hold these words, so they must not change. The stages that have none, such as a map,
// a repeat or a prefetch, leave each position as it was.
const char* WordFor(Op op) {
  switch (op) {
    case Op::kFilter:
      return "Filter";
    case Op::kShuffle:
      return "Shuffle";
    case Op::kBatch:
      return "Batch";
    case Op::kSkip:
      return "Skip";
    case Op::kShard:
      return "Shard";
    default:
      return nullptr;
  }
}

void AddOutline(const Node* node, int depth, std::string& outline) {
  const std::optional<Op> op = StageOf(node);
  if (!op || outline.size() > kLongestOutline || depth > kDeepestSearch) return;
  const int forks = op == Op::kZip || op == Op::kConcatenate ? 1 : 0;
  for (const Value input : node->inputs) AddOutline(input.node(), depth + forks, outline);
  const char* word = WordFor(*op);
  if (word == nullptr) return;
  absl::StrAppend(&outline, outline.empty() ? "" : " ", word);
  if (const std::optional<int64_t> number = op != Op::kFilter ? NumberOf(*node) : std::nullopt)
    absl::StrAppend(&outline, "(", *number, ")");
}

// The repeat that makes it endless, or null.
const Node* EndlessRepeat(const Node* node, int depth) {
  const std::optional<Op> op = StageOf(node);
  if (!op || node->inputs.empty() || depth > kDeepestSearch) return nullptr;
  if (op == Op::kRepeat && NumberOf(*node) == -1) return node;
  if (op == Op::kTake && NumberOf(*node) != -1) return nullptr;
  if (op != Op::kZip) return EndlessRepeat(node->inputs[0].node(), depth);
  const Node* repeat = nullptr;
  for (const Value input : node->inputs) {
    repeat = EndlessRepeat(input.node(), depth + 1);
    if (repeat == nullptr) break;
  }
  return repeat;
}

}  // namespace

std::string OutlineOf(const Iterator& iterator) {
  std::string outline;
  AddOutline(DatasetOf(iterator), 0, outline);
  return outline;
}

void RequireEnd(const Iterator& iterator, std::string_view purpose) {
  if (const Node* repeat = EndlessRepeat(DatasetOf(iterator), 0)) {
    throw Error(Blame(*repeat, {.code = "invalid-argument",
                                .message = absl::StrFormat("the input to %s never ends", purpose),
                                .help = "leave out `Repeat`, or end the dataset with `Take`"}));
  }
}

}  // namespace sluice::train
