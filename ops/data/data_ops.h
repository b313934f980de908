// Datasets, iterators and queues as they are recorded. The node of each gives a token, a scalar
// bool, which is its handle; what uses one takes that as its first input.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/data/attributes.h"
#include "ops/data/features.h"

namespace sluice::data {

// After each, its inputs.
enum class Op : uint8_t {
  kSlices,   // parts...
  kElement,  // parts...
  kRange,    // start, stop, step
  kGenerator,
  kArrayFiles,
  kCsv,
  kTfRecords,
  kImageFiles,
  kZip,          // datasets...
  kConcatenate,  // dataset, dataset
  kMap,          // dataset, and the function as a region
  kFilter,       // the same
  kShuffle,      // dataset, buffer size, seeds...
  kRepeat,       // dataset, count or -1
  kBatch,        // dataset, size, whether to drop the remainder
  kTake,         // dataset, count or -1
  kSkip,         // dataset, count or -1
  kShard,        // dataset, count, index
  kPrefetch,     // dataset, count or -1
  kSamePass,     // dataset, whose elements are then the same in every epoch
  kWithFeeds,    // dataset, values...

  kIterator,
  kQueue,

  kInitialize,   // iterator, dataset
  kNext,         // iterator
  kEnqueue,      // queue, parts...
  kEnqueueMany,  // queue, parts...
  kDequeue,      // queue
  kDequeueMany,  // queue, count
  kDequeueUpTo,  // queue, count
  kClose,        // queue
  kSize,         // queue
  kIsClosed,     // queue
};

const OpDef& DefinitionOf(Op op);
std::optional<Op> OpOf(const Node& node);

inline bool IsDataset(Op op) { return op < Op::kIterator; }
bool IsDataset(const Node& node);
// Whether it is a dataset, an iterator or a queue.
bool GivesHandle(const Node& node);
// Whether it is run for its effect alone.
bool IsEffect(Op op);

inline TensorType TokenType() { return {kBool, {}}; }

// How many of a node's first inputs are handles. Throws if it is not as `Op` describes it.
size_t HandleCount(const Node& node);

// Throws unless the op takes these numbers: its inputs after the handles.
void CheckNumbers(Op op, std::span<const int64_t> numbers);

// Throws if a dataset's function uses an iterator or a queue, or writes a variable.
void CheckFunction(const Region& function);

// The value of a constant or a number.
std::optional<Tensor> ConstantOf(Value value);

void SetTypes(Attributes& attributes, const std::vector<FeatureType>& types);
std::vector<FeatureType> TypesOf(const Attributes& attributes);
// "`image`", or "part 0".
std::string NameOfPart(const std::vector<FeatureType>& types, size_t part);
// Throws unless the parts may be of the declared types. `holder` is what declares them.
void CheckParts(const std::vector<TensorType>& parts, const std::vector<FeatureType>& declared,
                std::string_view holder);

// Throws unless arrays of these types may have equally many rows.
void CheckSameRows(const std::vector<FeatureType>& arrays);

// The nodes that can initialise an iterator, in order of definition.
std::vector<const Node*> InitializersOf(const Node& iterator);

}  // namespace sluice::data
