#include "python/native/arguments.h"

#include "python/native/arrays.h"

namespace sluice::python {
namespace {

template <typename Integer>
Integer IntegerFrom(nb::handle object, const Origin& origin) {
  // It takes NumPy's integers too, and no float.
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index.is_valid()) {
    PyErr_Clear();
    origin.Mismatch("an int", object);
  }
  Integer number = 0;
  if (!nb::try_cast(index, number)) origin.Raise(PyExc_OverflowError, "is out of range");
  return number;
}

// Unlike nanobind's own check, it is false for a value and for an array of rank 0.
bool IsIterable(nb::handle object) {
  if (nb::steal(PyObject_GetIter(object.ptr())).is_valid()) return true;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
  PyErr_Clear();
  return false;
}

Dims OneOrManyInts(nb::handle object, const Origin& origin) {
  if (IsIterable(object)) return Convert<Dims>(object, origin);
  return {Convert<int64_t>(object, origin)};
}

}  // namespace

bool Converter<bool>::From(nb::handle object, const Origin& origin) {
  if (!PyBool_Check(object.ptr())) origin.Mismatch("True or False", object);
  return object.is(Py_True);
}

int Converter<int>::From(nb::handle object, const Origin& origin) {
  return IntegerFrom<int>(object, origin);
}

int64_t Converter<int64_t>::From(nb::handle object, const Origin& origin) {
  return IntegerFrom<int64_t>(object, origin);
}

uint64_t Converter<uint64_t>::From(nb::handle object, const Origin& origin) {
  return IntegerFrom<uint64_t>(object, origin);
}

double Converter<double>::From(nb::handle object, const Origin& origin) {
  double number = 0;
  if (!nb::try_cast(object, number)) origin.Mismatch("a number", object);
  return number;
}

std::string Converter<std::string>::From(nb::handle object, const Origin& origin) {
  if (!nb::isinstance<nb::str>(object)) origin.Mismatch("a str", object);
  std::string text;
  if (!nb::try_cast(object, text)) origin.Raise(PyExc_ValueError, "is not valid Unicode");
  return text;
}

std::filesystem::path Converter<std::filesystem::path>::From(nb::handle object,
                                                             const Origin& origin) {
  std::filesystem::path path;
  if (nb::try_cast(object, path)) return path;
  if (nb::isinstance<nb::str>(object)) origin.Raise(PyExc_ValueError, "is not a possible path");
  origin.Mismatch("a path", object);
}

DType Converter<DType>::From(nb::handle object, const Origin& origin) {
  DType dtype = DType::kUnknown;
  if (nb::try_cast(object, dtype, /*convert=*/false)) return dtype;
  return nb::cast<DType>(
      nb::module_::import_("sluice._arrays").attr("dtype_like")(object, ToStr(origin.Describe())));
}

Dim Converter<Dim>::From(nb::handle object, const Origin& origin) {
  if (object.is_none()) return {};
  if (nb::isinstance<nb::str>(object)) return Convert<std::string>(object, origin);
  return Convert<int64_t>(object, origin);
}

Shape Converter<Shape>::From(nb::handle object, const Origin& origin) {
  return Convert<std::vector<Dim>>(object, origin);
}

Axes Converter<Axes>::From(nb::handle object, const Origin& origin) {
  return object.is_none() ? Axes() : Axes(OneOrManyInts(object, origin));
}

PerAxis Converter<PerAxis>::From(nb::handle object, const Origin& origin) {
  return object.is_none() ? PerAxis() : PerAxis(OneOrManyInts(object, origin));
}

Tensor Converter<Tensor>::From(nb::handle object, const Origin& origin) {
  Tensor tensor = Lend(object, DType::kUnknown, nullptr, origin);
  tensor.Unshare();
  return tensor;
}

Value Converter<Value>::From(nb::handle object, const Origin& origin) {
  if (const auto* held = InstanceOf<HeldVariable>(object)) return held->variable();
  return Convert<Held<Value>>(object, origin).handle;
}

Variable Converter<Variable>::From(nb::handle object, const Origin& origin) {
  return Convert<HeldVariable>(object, origin).variable();
}

VariableList Converter<VariableList>::From(nb::handle object, const Origin& origin) {
  return Convert<std::vector<Variable>>(object, origin);
}

Source Converter<Source>::From(nb::handle object, const Origin& origin) {
  return Convert<Held<Value>>(object, origin).handle;
}

Effect Converter<Effect>::From(nb::handle object, const Origin& origin) {
  if (const auto* held = InstanceOf<Held<Effect>>(object)) return held->handle;
  if (const auto* held = InstanceOf<Held<Value>>(object)) return held->handle;
  origin.Mismatch("an Effect or a Value", object);
}

Operand Converter<Operand>::From(nb::handle object, const Origin& origin) {
  if (const auto* held = InstanceOf<HeldVariable>(object)) return held->variable();
  if (const auto* held = InstanceOf<Held<Value>>(object)) return held->handle;
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyFloat_Check(object.ptr())) return Convert<double>(object, origin);
  if (!PyLong_Check(object.ptr())) return Convert<Tensor>(object, origin);
  if (int32_t small = 0; nb::try_cast(object, small)) return small;
  if (int64_t large = 0; nb::try_cast(object, large)) return large;
  return Convert<uint64_t>(object, origin);
}

Endpoint Converter<Endpoint>::From(nb::handle object, const Origin& origin) {
  if (nb::isinstance<nb::str>(object)) return Convert<std::string>(object, origin);
  if (const auto* held = InstanceOf<Held<Value>>(object)) return held->handle;
  if (const auto* held = InstanceOf<Held<Effect>>(object)) return held->handle;
  if (const auto* kept = InstanceOf<DeviceFetch>(object))
    return KeptOnDevice(From(kept->fetch, origin));
  origin.Mismatch("a Value, an Effect or a name", object);
}

Activation Converter<Activation>::From(nb::handle object, const Origin& origin) {
  if (object.is_none()) return {};
  return Convert<std::function<Value(Value)>>(object, origin);
}

InitialWeights Converter<InitialWeights>::From(nb::handle object, const Origin& origin) {
  if (object.is_none()) return {};
  if (const auto* bound = InstanceOf<BoundInitializer>(object)) return bound->function;
  if (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()))
    return Convert<double>(object, origin);
  if (PyCallable_Check(object.ptr()) == 0) return Convert<Tensor>(object, origin);
  return [callback = Callback(object, origin)](Graph& graph, DType dtype, const Dims& dims) {
    return callback.Call<Operand>(Graph(graph), dtype, ToTuple(dims));
  };
}

std::string LiteralOf(const Words& words) {
  return "typing.Literal['" + absl::StrJoin(words, "', '") + "']";
}

size_t PositionAmong(const Words& words, nb::handle object, const Origin& origin) {
  const std::string word = Convert<std::string>(object, origin);
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return found - words.begin();
  origin.Raise(PyExc_ValueError, absl::StrFormat("must be one of '%s', not '%s'",
                                                 absl::StrJoin(words, "', '"), Printable(word)));
}

std::vector<nb::object> ItemsOf(nb::handle object, const Origin& origin) {
  if (nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object) || !IsIterable(object))
    origin.Mismatch("a list", object);
  std::vector<nb::object> items;
  for (const nb::handle item : object) items.push_back(nb::borrow(item));
  return items;
}

std::vector<std::pair<nb::object, nb::object>> EntriesOf(nb::handle object, const Origin& origin) {
  if (object.is_none()) return {};
  const bool is_dict = nb::isinstance<nb::dict>(object);
  if (!is_dict && !nb::hasattr(object, "keys")) origin.Mismatch("a dict", object);
  const nb::dict dict =
      is_dict ? nb::borrow<nb::dict>(object) : nb::borrow<nb::dict>(nb::dict().type()(object));
  std::vector<std::pair<nb::object, nb::object>> entries;
  entries.reserve(dict.size());
  for (const auto [key, value] : dict) entries.emplace_back(nb::borrow(key), nb::borrow(value));
  return entries;
}

DType DTypeAt(const Graph& graph, const Endpoint& endpoint) {
  if (!endpoint.name()) return endpoint.value().dtype();
  return graph.Find(*endpoint.name()).value_or(Value()).dtype();
}

std::vector<Feed> LendFeeds(nb::handle mapping, const Graph& graph, const Session* session,
                            const Origin& origin) {
  const auto entries = EntriesOf(mapping, origin);
  std::vector<Feed> feeds;
  feeds.reserve(entries.size());
  for (const auto& [key, array] : entries) {
    Endpoint endpoint = Convert<Endpoint>(key, origin.Item());
    Tensor tensor = Lend(array, DTypeAt(graph, endpoint), session, origin.At(key));
    feeds.push_back({std::move(endpoint), std::move(tensor)});
  }
  return feeds;
}

Callback::Callback(nb::handle object, const Origin& origin)
    : callable_(std::make_shared<nb::object>(nb::borrow(object))), origin_(origin) {
  if (PyCallable_Check(object.ptr()) == 0) origin.Mismatch("callable", object);
}

}  // namespace sluice::python
