#include "importers/onnx/ops/sequences.h"

#include <algorithm>

#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/common/list_access.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// More equal pieces of a tensor than this stay one tensor, and do not each become a slice.
constexpr int64_t kMostSlices = 64;

List ListOf(NodeStore& store, DType dtype, const std::vector<Value>& elements, bool is_sequence) {
  List list = {.dtype = dtype,
               .length = store.Constant(static_cast<int32_t>(elements.size())),
               .is_growable = is_sequence};
  for (int64_t i = 0; const Value element : elements) list.separate[i++] = element;
  return list;
}

Value Sequence(const Invocation& op, DType dtype, const std::vector<Value>& elements) {
  if (std::ranges::any_of(elements, IsList)) Fail("type-mismatch", "a sequence holds only tensors");
  return ListOf(op.store, dtype, elements, /*is_sequence=*/true).AsValue();
}

std::vector<Value> ElementsOf(const List& list) {
  std::vector<Value> elements;
  for (const auto& [position, element] : list.Separated().separate) elements.push_back(element);
  return elements;
}

// The positions after an insertion or an erasure all move, which no compiled loop or branch can
// do. This failure has the run follow those step by step.
std::vector<Value> ElementsToEdit(const Invocation& op) {
  if (op.store.context().region != nullptr)
    Fail("unsupported-dynamic-shape", "a sequence is edited at a position, in a loop or a branch");
  return ElementsOf(SequenceOf(op[0]));
}

// In [0, last].
int64_t CheckedPosition(int64_t position, int64_t length, int64_t last) {
  if (position >= -length && position <= last) return position < 0 ? position + length : position;
  Fail("index-out-of-range", "a sequence of %s has no position %d", CountOf(length, "element"),
       position);
}

Value ExpandInsert(const Invocation& op) {
  if (!op.HasInput(2)) return Appended(op[0], op[1]);
  std::vector<Value> elements = ElementsToEdit(op);
  const int64_t length = std::ssize(elements);
  const int64_t position = CheckedPosition(KnownInteger(op, 2, "the position"), length, length);
  elements.insert(elements.begin() + position, op[1]);
  return Sequence(op, op[1].dtype(), elements);
}

Value ExpandErase(const Invocation& op) {
  std::vector<Value> elements = ElementsToEdit(op);
  const int64_t length = std::ssize(elements);
  const int64_t position = op.HasInput(1) ? KnownInteger(op, 1, "the position") : -1;
  elements.erase(elements.begin() + CheckedPosition(position, length, length - 1));
  return Sequence(op, SequenceOf(op[0]).dtype, elements);
}

Sizes PieceLengths(const Invocation& op, Size extent) {
  if (op.HasInput(1) && op[1].rank() > 0) {
    const Sizes lengths = SymbolicIntegers(op, 1, "`split`");
    Size total = 0;
    for (const Size length : lengths) total += ElementCount(Sizes{length});
    if (total == extent) return lengths;
    Fail("shape-mismatch", "cannot split %s into %s", CountOf(extent, "element"),
         ToString(lengths));
  }
  const Size length = op.HasInput(1) ? op.KnownSymbolically(op[1])[0] : Size(1);
  if (length < 1) Fail("invalid-argument", "a piece cannot have %s", CountOf(length, "element"));
  const int64_t count = CeilDiv(extent, length);
  if (!std::in_range<int32_t>(count)) Fail("invalid-shape", "a sequence would be too long");
  Sizes lengths(count, length);
  if (count > 0) lengths.back() = extent - (length * (count - 1));
  return lengths;
}

Value ExpandSplit(const Invocation& op) {
  const int axis = op.Axis(0, op[0].rank());
  const Sizes lengths = PieceLengths(op, SizeAt(op[0], axis));
  const bool drops_axis = !op.HasInput(1) && !op.Flag("keepdims", true);
  const int64_t count = std::ssize(lengths);
  if (count > kMostSlices && std::ranges::count(lengths, lengths[0]) == count) {
    Sizes sizes = SizesOf(op[0]);
    sizes[axis] = count;
    if (!drops_axis) sizes.insert(sizes.begin() + axis + 1, lengths[0]);
    List list = ListOfRows(WithAxisMoved(Reshape(op[0], sizes), axis, 0));
    list.declared_shape = Shape::UnknownRank();
    list.is_growable = true;
    return list.AsValue();
  }
  std::vector<Value> pieces;
  Size start = 0;
  for (const Size length : lengths) {
    const Value piece = SliceBySizes(op[0], axis, start, start + length);
    pieces.push_back(drops_axis ? Squeeze(piece, {axis}) : piece);
    start += length;
  }
  return Sequence(op, op[0].dtype(), pieces);
}

Value ExpandConcat(const Invocation& op) {
  const List list = SequenceOf(op[0]);
  const int64_t given = op.Get<int64_t>("axis");
  if (op.Known(list.length).item<int32_t>() == 0)
    Fail("shape-mismatch", "an empty sequence cannot be concatenated");
  if (!list.has_items()) {
    const std::vector<Value> elements = ElementsOf(list);
    const std::vector<Operand> parts(elements.begin(), elements.end());
    return op.Flag("new_axis") ? Stack(parts, given) : Concat(parts, given);
  }
  const Value rows = AllItems(list, Shape::UnknownRank());
  const int axis = NormalizeAxis(given, op.Flag("new_axis") ? rows.rank() : rows.rank() - 1);
  const Value stacked = WithAxisMoved(rows, 0, axis);
  if (op.Flag("new_axis")) return stacked;
  Sizes sizes = list.element_shape.symbolic_sizes();
  sizes[axis] *= SizeAt(rows, 0);
  return Reshape(stacked, sizes);
}

bool IsOptional(Value value) { return IsList(value) && !List::From(value).is_growable; }

Value EmptyOptional(NodeStore& store, DType dtype) {
  return ListOf(store, dtype, {}, /*is_sequence=*/false).AsValue();
}

const OpDef& kOptionalInput = RegisterComposite(
    "onnx.input.Optional", {},
    [](const Inference& op) { return TensorType{op.Get<DType>("dtype")}; },
    [](const Expansion& op) { return EmptyOptional(op.store, op.Get<DType>("dtype")); });

Value ExpandOptional(const Invocation& op) {
  if (!op.HasInput(0)) return EmptyOptional(op.store, op.Type("type", kF32));
  return ListOf(op.store, op[0].dtype(), {op[0]}, /*is_sequence=*/false).AsValue();
}

Value ExpandHasElement(const Invocation& op) {
  if (!op.HasInput(0) || !IsOptional(op[0])) return op.Constant(op.HasInput(0));
  return List::From(op[0]).length > 0;
}

Value ExpandGetElement(const Invocation& op) {
  if (!IsOptional(op[0])) return op[0];
  constexpr const char* kEmpty = "the optional value is empty";
  const List list = List::From(op[0]);
  const std::optional<Tensor> length = ConstantOf(list.length);
  // With this code, a branch that is not taken may do it.
  if (length && length->item<int32_t>() == 0) Fail("shape-mismatch", kEmpty);
  if (!list.separate.empty()) return list.separate.begin()->second;
  primitive::Assert(list.length > 0, "shape-mismatch", kEmpty);
  return ReadItemsOrZeros(list, op.Constant(0), Shape::UnknownRank());
}

const bool kRegistered = RegisterOnnxOps({
    {"SequenceEmpty", 11, "-> dtype|f32", "dtype",
     [](const Invocation& op) { return EmptySequence(op.store, op.Type("dtype", kF32)); }},
    {"SequenceConstruct", 11, "T... -> T", "",
     [](const Invocation& op) {
       return Sequence(op, op[0].dtype(), {op.inputs.begin(), op.inputs.end()});
     }},
    {"SequenceLength", 11, "_ -> i64", "",
     [](const Invocation& op) { return Cast(SequenceOf(op[0]).length, kI64); }},
    {"SequenceAt", 11, "T, _ -> T", "",
     [](const Invocation& op) { return SequenceElement(op[0], op.Scalar(1, "the position")); }},
    {"SequenceInsert", 11, "T, T, _? -> T", "", ExpandInsert},
    {"SequenceErase", 11, "T, _? -> T", "", ExpandErase},
    {"SplitToSequence", 11, "T, _? -> T", "axis keepdims", ExpandSplit},
    {"ConcatFromSequence", 11, "T -> T", "axis new_axis", ExpandConcat},
    // The reader gives a type as the number of its element type.
    {"Optional", 15, "T? -> T|type", "type", ExpandOptional},
    {"OptionalHasElement", 15, "_? -> bool", "", ExpandHasElement},
    {"OptionalGetElement", 15, "T -> T", "", ExpandGetElement},
});

}  // namespace

Value EmptySequence(NodeStore& store, DType dtype) {
  return ListOf(store, dtype, {}, /*is_sequence=*/true).AsValue();
}

const OpDef& OptionalInputOp() { return kOptionalInput; }

List SequenceOf(Value value) {
  if (IsList(value) && !IsOptional(value)) return List::From(value);
  Fail("type-mismatch", "a sequence is needed, not %s",
       IsList(value) ? "an optional value" : ToString(value.type()));
}

Value SequenceElement(Value sequence, Value position) {
  const List list = SequenceOf(sequence);
  RequireDType(position.type(), Accepts::kIntegers, "the position");
  const std::optional<Tensor> length = ConstantOf(list.length);
  if (length && length->item<int32_t>() == 0 && sequence.node()->store->context().region == nullptr)
    Fail("index-out-of-range", "an empty sequence has no elements");
  const Value given = Cast(Clip(As(position, kI64), INT32_MIN, INT32_MAX), kI32);
  const Value index = Where((given < 0) & (given >= -list.length), given + list.length, given);
  return ReadItems(list, index, Shape::UnknownRank());
}

Value Appended(Value sequence, Value element) {
  return Pushed(SequenceOf(sequence), element).AsValue();
}

}  // namespace sluice::onnx
