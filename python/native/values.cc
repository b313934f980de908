// Element types, values with their operators, variables and effects.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

using Self = const Held<Value>&;
using Index = Unconverted<"sluice.typing.Index">;

nb::object ShapeToPython(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list dims;
  for (const Dim& dim : shape.dims()) {
    if (dim.is_known()) {
      dims.append(dim.size());
    } else {
      dims.append(dim.name().empty() ? nb::object(nb::none()) : ToStr(dim.name()));
    }
  }
  return nb::tuple(dims);
}

// Applies one index to an axis of `x`. Gives how many axes it leaves in that place.
int ApplyIndex(Value& x, int64_t axis, nb::handle index, const Origin& origin) {
  if (index.is_none()) {
    x = ExpandDims(x, axis);
    return 1;
  }
  if (nb::isinstance<nb::slice>(index)) {
    const auto part = [&](const char* name) {
      return Convert<std::optional<int64_t>>(nb::getattr(index, name), origin.Item());
    };
    const SliceRange range = {part("start"), part("stop"), part("step").value_or(1)};
    if (range.start || range.stop || range.step != 1) x = Slice(x, axis, range);
    return 1;
  }
  if (PyIndex_Check(index.ptr()) == 0 || PyBool_Check(index.ptr()))
    origin.Mismatch("made of ints, slices, None and ... (`gather` takes other indices)", index);
  const auto position = Convert<int64_t>(index, origin);
  const int64_t size = x.shape()[axis].is_known() ? x.shape()[axis].size() : kMaxElements;
  if (position < -size || position >= size) {
    origin.Raise(PyExc_IndexError, absl::StrFormat("is out of range: %d, on axis %d of %s",
                                                   position, axis, ToString(x.type())));
  }
  const auto stop = position == -1 ? std::nullopt : std::optional(position + 1);
  x = Squeeze(Slice(x, axis, {position, stop}), {axis});
  return 0;
}

// The indices after an ellipsis count their axes from the end, so the rank need not be known.
Value Subscript(Value x, const Index& index) {
  std::vector<nb::object> items = {nb::borrow(index.object)};
  if (nb::isinstance<nb::tuple>(index.object)) items = ItemsOf(index.object, index.origin);
  const auto is_ellipsis = [](nb::handle item) { return item.is(Py_Ellipsis); };
  const auto axes = std::ranges::count_if(
      items, [&](nb::handle item) { return !item.is_none() && !is_ellipsis(item); });
  if (std::ranges::count_if(items, is_ellipsis) > 1 || (x.rank() >= 0 && axes > x.rank()))
    index.origin.Raise(PyExc_IndexError, "has too many items for " + ToString(x.type()));

  const auto ellipsis = std::ranges::find_if(items, is_ellipsis);
  int64_t axis = 0;
  for (auto item = items.begin(); item != ellipsis; ++item)
    axis += ApplyIndex(x, axis, *item, index.origin);
  axis = -1;
  for (auto item = items.end(); item - ellipsis > 1;)
    axis -= ApplyIndex(x, axis, *--item, index.origin);
  return x;
}

// Python's `/` never truncates, and `Div` does.
Value TrueDivide(Operand a, Operand b, Location location) {
  if (IsInteger(a.value().dtype()) || IsInteger(b.value().dtype()))
    throw nb::type_error("`/` does not take integers: `cast` them to a float type, or use `//`");
  return Div(std::move(a), std::move(b), location);
}

// Values are the keys of feeds, so `==` compares handles.
bool IsSame(Self self, const Unconverted<"object">& other) {
  if (const auto* value = InstanceOf<Held<Value>>(other.object))
    return value->handle.node() == self.handle.node() &&
           value->handle.index() == self.handle.index();
  if (PyNumber_Check(other.object.ptr()) != 0)
    throw nb::type_error("`==` and `!=` do not compare elements: use `equal` or `not_equal`");
  return false;
}

using Binary = Value (*)(Operand, Operand, Location);

template <Binary kOp>
void DefineOperator(nb::class_<Held<Value>>& value, const char* name, const char* reflected) {
  DefineOp(value, name, kOp, "other"_a);
  const Binary swapped = [](Operand self, Operand other, Location location) {
    return kOp(std::move(other), std::move(self), location);
  };
  DefineOp(value, reflected, swapped, "other"_a);
}

void BindOperators(nb::class_<Held<Value>>& value) {
  DefineOperator<Add>(value, "__add__", "__radd__");
  DefineOperator<Sub>(value, "__sub__", "__rsub__");
  DefineOperator<Mul>(value, "__mul__", "__rmul__");
  DefineOperator<TrueDivide>(value, "__truediv__", "__rtruediv__");
  DefineOperator<FloorDiv>(value, "__floordiv__", "__rfloordiv__");
  DefineOperator<FloorMod>(value, "__mod__", "__rmod__");
  DefineOperator<Pow>(value, "__pow__", "__rpow__");
  DefineOperator<MatMul>(value, "__matmul__", "__rmatmul__");
  DefineOperator<And>(value, "__and__", "__rand__");
  DefineOperator<Or>(value, "__or__", "__ror__");
  DefineOperator<Xor>(value, "__xor__", "__rxor__");
  DefineOp(value, "__lt__", Less, "other"_a);
  DefineOp(value, "__le__", LessEqual, "other"_a);
  DefineOp(value, "__gt__", Greater, "other"_a);
  DefineOp(value, "__ge__", GreaterEqual, "other"_a);
  DefineOp(value, "__neg__", Neg);
  DefineOp(value, "__abs__", Abs);
  DefineOp(value, "__invert__", Not);
  DefineOp(value, "__getitem__", Subscript, "index"_a);
  Define(value, "__eq__", IsSame, "other"_a);
  value.def("__hash__", [](Self self) {
    return reinterpret_cast<intptr_t>(self.handle.node()) + self.handle.index();
  });
  value.def("__bool__", [](Self) -> bool {
    throw nb::type_error("a Value has no truth until it is run: use `cond`, `where`, `&` or `|`");
  });
  // Python would otherwise iterate by indexing, which never ends if the size is unknown.
  value.attr("__iter__") = nb::none();
  // So that `array * value` is left to `__rmul__`.
  value.attr("__array_ufunc__") = nb::none();
}

void BindDType(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "The type of a tensor's elements.");
  dtypes.value("bool_", kBool);
  for (const DTypeFacts& facts : std::span(kDTypeFacts).subspan(2))
    dtypes.value(facts.name, DTypeNamed(facts.name).value());
  dtypes.export_values().value("unknown", DType::kUnknown);
  module.def("_numpy_name", NumpyName);
}

}  // namespace

void BindValues(nb::module_& module) {
  BindDType(module);

  nb::class_<Held<Value>> value(module, "Value", "A tensor that a graph will compute.");
  value.def_prop_ro("name", [](Self self) { return ToStr(self.handle.name()); })
      .def_prop_ro("dtype", [](Self self) { return self.handle.dtype(); })
      .def_prop_ro(
          "shape", [](Self self) { return ShapeToPython(self.handle.shape()); },
          nb::sig("def shape(self) -> tuple[int | str | None, ...] | None"),
          "Each size is a number, a name or unknown. It is None if the rank is unknown too.")
      .def_prop_ro(
          "graph", [](Self self) { return self.graph; }, nb::sig("def graph(self) -> Graph"))
      .def("__repr__", [](nb::pointer_and_handle<Held<Value>> self) {
        return nb::str("<{} {}: {}>")
            .format(self.h.type().attr("__name__"), ToStr(self.p->handle.name()),
                    ToStr(ToString(self.p->handle.type())));
      });
  DefineOp(
      value, "named", [](Value self, const std::string& name) { return self.Named(name); },
      "name"_a, "The same tensor under a name of your choice, within the current scope.");
  BindOperators(value);

  nb::class_<HeldVariable, Held<Value>>(module, "Variable",
                                        "State that a session keeps from run to run.")
      .def_prop_ro("trainable",
                   [](const HeldVariable& self) { return self.variable().trainable(); });

  nb::class_<Held<Effect>> effect(module, "Effect",
                                  "A node that is run for what it does. Fetching it gives None.");
  effect.def_prop_ro("name", [](const Held<Effect>& self) { return ToStr(self.handle.name()); })
      .def("__repr__",
           [](const Held<Effect>& self) { return ToStr("<Effect " + self.handle.name() + ">"); });
  DefineOp(
      effect, "named", [](Effect self, const std::string& name) { return self.Named(name); },
      "name"_a);
}

}  // namespace sluice::python
