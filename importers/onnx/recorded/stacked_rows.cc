// Once specialised, a chunk is a `List` of one tensor, in which a compiled loop sets a row in
// place. An unrolled loop would copy that tensor in each iteration, so there it is a linked list
// instead: a pair of the chunk so far and the latest row.

#include "importers/onnx/recorded/stacked_rows.h"

#include <algorithm>

#include "importers/common/arguments.h"
#include "ops/lists/list.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// A recorded loop carries only values that have an element type.
constexpr DType kChunkType = kU8;

Value ExpandEmptyChunk(const Expansion& op) {
  const int64_t capacity = KnownInteger(op, 0, "the capacity");
  if (capacity < 0 || !std::in_range<int32_t>(capacity))
    Fail("invalid-shape", "a loop cannot stack %d more rows", capacity);
  return List{.dtype = op.Get<DType>("dtype"),
              .length = op.Constant(static_cast<int32_t>(capacity))}
      .AsValue();
}

Value ExpandWithRow(const Expansion& op) {
  const Value row = op[2];
  if (op.store.context().region == nullptr)
    return List{.length = op.Constant(2), .separate = {{0, op[0]}, {1, row}}}.AsValue();
  List chunk = List::From(op[0]).Stored(row.shape());
  // With a check in it, an eager run computes all the loop's results at once, not one at a time.
  primitive::AssertInRange(op[1], chunk.capacity());
  chunk.items = primitive::WithElement(chunk.items, op[1], row);
  return chunk.AsValue();
}

Value ExpandWithChunk(const Expansion& op) {
  const int64_t count = KnownInteger(op, 2, "the number of rows");
  const bool is_first = op[0].shape()[0] == Dim(0);
  List chunk = List::From(op[1]);
  Value rows;
  if (chunk.has_items()) {
    rows = Slice(chunk.items, 0, {0, count});
  } else {
    std::vector<Operand> linked;
    for (; chunk.separate.size() == 2; chunk = List::From(chunk.separate.begin()->second))
      linked.emplace_back(chunk.separate.rbegin()->second);
    if (linked.empty())
      Fail("shape-mismatch", "with no iterations, the shape of a stacked output is not known");
    std::ranges::reverse(linked);
    rows = Stack(linked);
  }
  return is_first ? rows : Concat({op[0], rows}, 0);
}

const OpDef& kEmptyChunk = RegisterComposite(
    "onnx.control.EmptyChunk", {}, [](const Inference&) { return TensorType{kChunkType}; },
    ExpandEmptyChunk);

const OpDef& kWithRow = RegisterComposite(
    "onnx.control.WithRow", {}, [](const Inference&) { return TensorType{kChunkType}; },
    ExpandWithRow);

const OpDef& kWithChunk = RegisterComposite(
    "onnx.control.WithChunk", {}, [](const Inference& op) { return TensorType{op[0].dtype}; },
    ExpandWithChunk);

}  // namespace

Value EmptyChunk(DType dtype, Value capacity) {
  return Apply(kEmptyChunk, {capacity}, {{"dtype", dtype}});
}

Value WithRow(Value chunk, Value position, Value row) {
  return Apply(kWithRow, {chunk, position, row});
}

Value WithChunk(Value rows, Value chunk, Value count) {
  return Apply(kWithChunk, {rows, chunk, count});
}

}  // namespace sluice::onnx
