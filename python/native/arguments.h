// From Python's objects to the parameter types of the C++ API. A conversion that fails raises an
// error that names the argument, which nanobind's own do not.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_join.h"
#include "python/native/gil.h"

namespace sluice::python {

// `Converter<T>` has `Annotation()`, the parameter's type in a stub, and `From(object, origin)`.
// This one is for a class that is bound as it is.
template <typename T>
struct Converter {
  static std::string Annotation() { return nb::type_name(nb::type<T>()).c_str(); }
  static T& From(nb::handle object, const Origin& origin) {
    if (T* instance = InstanceOf<T>(object)) return *instance;
    origin.Mismatch(std::string("a ") + nb::str(nb::type<T>().attr("__name__")).c_str(), object);
  }
};

template <typename T>
decltype(auto) Convert(nb::handle object, const Origin& origin) {
  return Converter<T>::From(object, origin);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the parameter is a type.
#define SLUICE_CONVERTER(Type, annotation)                     \
  template <>                                                  \
  struct Converter<Type> {                                     \
    static std::string Annotation() { return annotation; }     \
    static Type From(nb::handle object, const Origin& origin); \
  }
// NOLINTEND(bugprone-macro-parentheses)

SLUICE_CONVERTER(bool, "bool");
SLUICE_CONVERTER(int, "int");
SLUICE_CONVERTER(int64_t, "int");
SLUICE_CONVERTER(uint64_t, "int");
SLUICE_CONVERTER(double, "float");
SLUICE_CONVERTER(std::string, "str");
SLUICE_CONVERTER(std::filesystem::path, "sluice.typing.Path");
SLUICE_CONVERTER(DType, "sluice.typing.DTypeLike");
SLUICE_CONVERTER(Dim, "int | str | None");
SLUICE_CONVERTER(Shape, "sluice.typing.Shape");
SLUICE_CONVERTER(Axes, "sluice.typing.Ints | None");
SLUICE_CONVERTER(PerAxis, "sluice.typing.Ints | None");
SLUICE_CONVERTER(Tensor, "sluice.typing.ArrayLike");
SLUICE_CONVERTER(Value, "Value");
SLUICE_CONVERTER(Variable, "Variable");
SLUICE_CONVERTER(VariableList, "collections.abc.Iterable[Variable]");
SLUICE_CONVERTER(Source, "Value");
SLUICE_CONVERTER(Effect, "Effect | Value");
SLUICE_CONVERTER(Operand, "sluice.typing.Operand");
SLUICE_CONVERTER(Endpoint, "sluice.typing.Endpoint");
SLUICE_CONVERTER(Activation, "collections.abc.Callable[[Value], Value] | None");
SLUICE_CONVERTER(InitialWeights, "sluice.typing.InitialWeights | None");

#undef SLUICE_CONVERTER

template <>
struct Converter<std::string_view> : Converter<std::string> {};

// The words for an enumeration's values, in their order.
using Words = std::vector<std::string>;
inline Words WordsOf(Padding) { return {"valid", "same"}; }
inline Words WordsOf(Combine) { return {"replace", "add", "mul", "max", "min"}; }
inline Words WordsOf(Mirror) { return {"reflect", "symmetric"}; }
inline Words WordsOf(Interpolation) { return {"nearest", "linear"}; }
inline Words WordsOf(PixelGrid) { return {"centres", "corners", "origin"}; }
inline Words WordsOf(CausalAlignment) { return {"top_left", "bottom_right"}; }
inline Words WordsOf(Device) { return {"cpu", "cuda"}; }
inline Words WordsOf(Engine) { return {"compiled", "reference"}; }
inline Words WordsOf(WarningLevel) { return {"allow", "warn", "deny"}; }

std::string LiteralOf(const Words& words);
size_t PositionAmong(const Words& words, nb::handle object, const Origin& origin);

template <typename Enum>
  requires requires(Enum value) { WordsOf(value); }
struct Converter<Enum> {
  static std::string Annotation() { return LiteralOf(WordsOf(Enum())); }
  static Enum From(nb::handle object, const Origin& origin) {
    return static_cast<Enum>(PositionAmong(WordsOf(Enum()), object, origin));
  }
};

// Such as `KeepDims`.
template <typename Flag>
  requires std::is_same_v<std::underlying_type_t<Flag>, bool>
struct Converter<Flag> : Converter<bool> {
  static Flag From(nb::handle object, const Origin& origin) {
    return static_cast<Flag>(Convert<bool>(object, origin));
  }
};

template <typename T>
struct Converter<std::optional<T>> {
  static std::string Annotation() { return Converter<T>::Annotation() + " | None"; }
  static std::optional<T> From(nb::handle object, const Origin& origin) {
    if (object.is_none()) return std::nullopt;
    return Convert<T>(object, origin);
  }
};

// Of any iterable but a string; and the pairs of keys and values of a mapping.
std::vector<nb::object> ItemsOf(nb::handle object, const Origin& origin);
std::vector<std::pair<nb::object, nb::object>> EntriesOf(nb::handle object, const Origin& origin);

template <typename T>
struct Converter<std::vector<T>> {
  static std::string Annotation() {
    return "collections.abc.Iterable[" + Converter<T>::Annotation() + "]";
  }
  static std::vector<T> From(nb::handle object, const Origin& origin) {
    std::vector<T> items;
    for (const nb::object& item : ItemsOf(object, origin))
      items.push_back(Convert<T>(item, origin.Item()));
    return items;
  }
};

// A mapping, in its own order. `None` is an empty one.
template <typename Key, typename T>
struct Entries : std::vector<std::pair<Key, T>> {};

template <typename Key, typename T>
struct Converter<Entries<Key, T>> {
  static std::string Annotation() {
    // A mapping's type has to name that of its keys exactly, which a union would not.
    const std::string key = std::is_same_v<Key, std::string> ? "str" : "typing.Any";
    return "collections.abc.Mapping[" + key + ", " + Converter<T>::Annotation() + "] | None";
  }
  static Entries<Key, T> From(nb::handle object, const Origin& origin) {
    Entries<Key, T> entries;
    for (const auto& [key, value] : EntriesOf(object, origin))
      entries.emplace_back(Convert<Key>(key, origin.Item()), Convert<T>(value, origin.At(key)));
    return entries;
  }
};

// A user's callable. Copying it needs no GIL. What it raises passes through C++ unchanged.
class Callback {
 public:
  Callback(nb::handle object, const Origin& origin);

  template <typename Result, typename... Arguments>
  Result Call(Arguments&&... arguments) const {
    nb::object result =
        HaltingAtExit([&] { return (*callable_)(std::forward<Arguments>(arguments)...); });
    if constexpr (std::is_same_v<Result, nb::object>) {
      return result;
    } else {
      return Convert<Result>(result, result_origin());
    }
  }
  Origin result_origin() const { return origin_.Result(); }

 private:
  std::shared_ptr<nb::object> callable_;
  Origin origin_;
};

template <>
struct Converter<Callback> {
  static std::string Annotation() { return "collections.abc.Callable[..., typing.Any]"; }
  static Callback From(nb::handle object, const Origin& origin) { return {object, origin}; }
};

template <typename Result, typename... Parameters>
struct Converter<std::function<Result(Parameters...)>> {
  static std::string Annotation() {
    return absl::StrFormat(
        "collections.abc.Callable[[%s], %s]",
        absl::StrJoin({Converter<std::decay_t<Parameters>>::Annotation()...}, ", "),
        Converter<Result>::Annotation());
  }
  static std::function<Result(Parameters...)> From(nb::handle object, const Origin& origin) {
    return [callback = Callback(object, origin)](Parameters... arguments) {
      return callback.Call<Result>(arguments...);
    };
  }
};

template <size_t kSize>
struct Literal {
  // NOLINTNEXTLINE(*-c-arrays): it takes a string literal.
  constexpr Literal(const char (&letters)[kSize]) { std::ranges::copy(letters, text.begin()); }
  std::array<char, kSize> text;
};

// An argument that the function converts for itself.
template <Literal kAnnotation>
struct Unconverted {
  nb::handle object;
  Origin origin;
};

template <Literal kAnnotation>
struct Converter<Unconverted<kAnnotation>> {
  static std::string Annotation() { return kAnnotation.text.data(); }
  static Unconverted<kAnnotation> From(nb::handle object, const Origin& origin) {
    return {object, origin};
  }
};

inline bool IsListOrTuple(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

// Unknown if the graph has no such value, which a session reports together with any other error.
DType DTypeAt(const Graph& graph, const Endpoint& endpoint);

// From a mapping of endpoints to arrays, or `None`. See `Lend`.
std::vector<Feed> LendFeeds(nb::handle mapping, const Graph& graph, const Session* session,
                            const Origin& origin);

// What `kept_on_device` gives.
struct DeviceFetch {
  nb::object fetch;
};

// What `glorot_uniform` and the like give.
struct BoundInitializer {
  Initializer function;
};

}  // namespace sluice::python
