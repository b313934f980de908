// Ops that look up categories, which are numbers or strings.

#include "importers/onnx/ops/categories.h"

#include "importers/common/arguments.h"
#include "importers/onnx/ops/constants.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/text.h"
#include "ops/indexing.h"
#include "ops/lists/list.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/sorting.h"
#include "ops/strings/lookup.h"

namespace sluice::onnx {
namespace {

// The first of these attributes that is set, as a vector.
Tensor Table(const Invocation& op, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const std::optional<Tensor> table = ListAsTensor(op.attributes, name))
      return table->Reshaped({table->size()});
  }
  Fail("invalid-node", "the op needs an attribute such as `%s`", *names.begin());
}

Tensor Counting(int64_t count) { return Tensor::Vector(AxisRange(0, count)); }

Tensor DefaultFor(const Invocation& op, DType dtype) {
  if (op.Has("default_tensor")) return op.Get<Tensor>("default_tensor");
  if (dtype == kString)
    return Tensor::String(op.attributes.GetOr<std::string>("default_string", "_Unused"));
  if (IsFloat(dtype)) return Tensor(op.Float("default_float", -0.0)).Cast(dtype);
  return Tensor(op.Int("default_int64", -1)).Cast(dtype);
}

Value Translated(const Invocation& op, const Tensor& keys, const Tensor& values) {
  return Lookup(op.Constant(keys), op.Constant(values), op[0],
                op.Constant(DefaultFor(op, values.dtype())));
}

Value EitherWay(const Invocation& op, const Tensor& strings, const Tensor& integers) {
  return op[0].dtype() == kString ? Translated(op, strings, integers)
                                  : Translated(op, integers, strings);
}

Value ExpandLabelEncoder(const Invocation& op) {
  if (op.Has("classes_strings")) {
    const Tensor classes = Table(op, {"classes_strings"});
    return EitherWay(op, classes, Counting(classes.size()));
  }
  return Translated(
      op, Table(op, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"}),
      Table(op, {"values_tensor", "values_strings", "values_int64s", "values_floats"}));
}

Value ExpandOneHotEncoder(const Invocation& op) {
  const Tensor categories = Table(op, {"cats_strings", "cats_int64s"});
  const Value x = op[0].dtype() == kString ? op[0] : As(op[0], kI64);
  const Value positions = Lookup(op.Constant(categories), op.Constant(Counting(categories.size())),
                                 x, op.Constant(int64_t{-1}));
  if (!op.Flag("zeros", true)) {
    primitive::Assert(All(positions >= 0), "invalid-argument",
                      "an element is in none of the categories, and `zeros` is 0");
  }
  return OneHot(positions, categories.size());
}

const OpDef& kClassLabel = RegisterComposite(
    "onnx.ml.ClassLabel", {}, [](const Inference&) { return TensorType{kString}; },
    [](const Expansion& op) { return Gather(op.Get<Tensor>("labels"), op[0]); });

// Once specialised, a map is a list of its keys and its values.
const OpDef& kMapInput = RegisterComposite(
    "onnx.input.Map", {}, [](const Inference& op) { return TensorType{op[1].dtype}; },
    [](const Expansion& op) {
      return List{.length = op.Constant(2), .separate = {{0, op[0]}, {1, op[1]}}}.AsValue();
    });

std::pair<Value, Value> KeysAndValues(Value map) {
  const List list = IsList(map) ? List::From(map) : List();
  if (list.dtype != DType::kUnknown || list.separate.size() != 2)
    Fail("type-mismatch", "the input must be a map");
  return {list.separate.begin()->second, list.separate.rbegin()->second};
}

// A row with the value of each of the `wanted` keys, or zero.
Value AtKeys(const Invocation& op, Value keys, Value values, Value wanted) {
  const DType dtype = values.dtype();
  const Tensor zero = dtype == kString ? Tensor::String("") : Tensor::Zeros(dtype, {});
  return ExpandDims(Lookup(keys, values, wanted, op.Constant(zero)), 0);
}

Value ExpandDictVectorizer(const Invocation& op) {
  const auto [keys, values] = KeysAndValues(op[0]);
  return AtKeys(op, keys, values,
                op.Constant(Table(op, {"string_vocabulary", "int64_vocabulary"})));
}

Value ExpandCastMap(const Invocation& op) {
  const auto [keys, given] = KeysAndValues(op[0]);
  const std::string_view to = op.Choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  const Value values = Converted(op, given, ElementTypeCalled(to));
  if (op.Choice("map_form", {"DENSE", "SPARSE"}) == "DENSE")
    return ExpandDims(Gather(values, Sort(keys).indices), 0);
  const int64_t width = ElementCount(Dims{op.Int("max_map", 1)});
  primitive::AssertInRange(keys, width);
  return AtKeys(op, keys, values, primitive::Iota(op.store, width));
}

const bool kRegistered = RegisterOnnxOps({
    {"ai.onnx.ml.LabelEncoder", 1,
     "T -> values_tensor|values_strings|values_int64s|values_floats|flipped",
     "classes_strings default_float default_int64 default_string default_tensor keys_floats "
     "keys_int64s keys_strings keys_tensor values_floats values_int64s values_strings "
     "values_tensor",
     ExpandLabelEncoder},
    {"ai.onnx.ml.CategoryMapper", 1, "T -> flipped",
     "cats_int64s cats_strings default_int64 default_string",
     [](const Invocation& op) {
       return EitherWay(op, Table(op, {"cats_strings"}), Table(op, {"cats_int64s"}));
     }},
    {"ai.onnx.ml.OneHotEncoder", 1, "_ -> f32", "cats_int64s cats_strings zeros",
     ExpandOneHotEncoder},
    {"ai.onnx.ml.DictVectorizer", 1, "T -> T", "int64_vocabulary string_vocabulary",
     ExpandDictVectorizer},
    {"ai.onnx.ml.CastMap", 1, "_ -> cast_to|f32", "cast_to map_form max_map", ExpandCastMap},
});

}  // namespace

const OpDef& ClassLabelOp() { return kClassLabel; }
const OpDef& MapInputOp() { return kMapInput; }

}  // namespace sluice::onnx
