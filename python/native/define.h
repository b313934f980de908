// Adds a C++ function to a module or a class, with the conversions of arguments.h:
//
//   DefineOp(module, "softmax", Softmax, "x"_a, "axis"_a = -1, "A line for `help`.");
//
// A last parameter of type `Location` is not shown to Python. In a class, the first is `self`.
// nanobind sees every function as one of plain objects, so few of its templates are instantiated.

#pragma once

#include <tuple>

#include "core/diagnostics/given_site.h"
#include "python/native/arguments.h"
#include "python/native/arrays.h"

namespace sluice::python {

using nb::literals::operator""_a;

// The line of the user's program that is running, with its callers.
DefinitionSite CurrentSite();

namespace defining {

// What `help` and the stubs say of a function.
class Declaration {
 public:
  Declaration(const char* name, bool is_method, std::vector<std::string> annotations);

  template <uint32_t kFlags>
  void Add(const nb::arg_t<kFlags>& parameter) {
    AddParameter(parameter.name_, {});
  }
  template <uint32_t kFlags>
  void Add(const nb::arg_v_t<kFlags, false>& parameter) {
    AddParameter(parameter.name_, parameter.value);
  }
  void Add(nb::kw_only) { parameters_.emplace_back("*"); }
  void Add(const char* /*docstring*/) {}

  std::string Signature(const std::string& result) const;
  const std::vector<Origin>& origins() const { return origins_; }

 private:
  void AddParameter(const char* name, nb::handle fallback);

  const char* name_;
  std::vector<std::string> annotations_;
  std::vector<std::string> parameters_;
  std::vector<Origin> origins_;
};

// nanobind would refuse `None` itself, without naming the argument.
using Parameter = decltype(nb::arg() = nb::none());
template <uint32_t kFlags>
Parameter Lenient(const nb::arg_t<kFlags>& parameter) {
  return {parameter, nb::object()};
}
template <uint32_t kFlags>
Parameter Lenient(const nb::arg_v_t<kFlags, false>& parameter) {
  return {parameter, nb::object(parameter.value)};
}
inline nb::kw_only Lenient(nb::kw_only marker) { return marker; }
inline const char* Lenient(const char* docstring) { return docstring; }

using Body = std::function<nb::object(const nb::handle* arguments)>;

template <size_t>
using Handle = nb::handle;

template <size_t... kIndex, typename... Extras>
void Register(std::index_sequence<kIndex...>, Body body, const Extras&... extras) {
  nb::cpp_function_def(
      [body = std::move(body)](Handle<kIndex>... arguments) {
        return body(std::array<nb::handle, sizeof...(kIndex)>{arguments...}.data());
      },
      extras...);
}

// nanobind writes "@Sequence@list@" for a type that differs between parameters and results.
std::string AsResult(std::string_view annotation);

template <typename Result>
std::string AnnotationOfResult() {
  if constexpr (std::is_void_v<Result>) {
    return "None";
  } else if constexpr (std::is_same_v<Result, nb::object>) {
    return "typing.Any";
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return "sluice.typing.Array";
  } else if constexpr (nb::detail::is_base_caster_v<nb::detail::make_caster<Result>>) {
    return Converter<Result>::Annotation();
  } else {
    return AsResult(nb::detail::make_caster<Result>::Name.text);
  }
}

template <typename Result>
void CheckOp(const Result& result) {
  if constexpr (std::is_convertible_v<Result, Endpoint>) {
    RequireSound(Endpoint(result).value());
  } else if constexpr (std::is_same_v<Result, std::vector<Value>>) {
    for (const Value value : result) RequireSound(value);
  } else if constexpr (requires { result.second; }) {
    CheckOp(result.first);
    CheckOp(result.second);
  }
}

template <typename T>
T& Uninitialized(nb::handle self, const Origin& origin) {
  if (!nb::isinstance<T>(self) || nb::inst_ready(self))
    origin.Raise(PyExc_TypeError, "is not a new object of this class");
  return *nb::inst_ptr<T>(self);
}

enum class Kind : uint8_t { kPlain, kOp, kConstructor };

template <Kind kKind, typename Result, typename... Parameters, size_t... kIndex>
nb::object Invoke(Result (*function)(Parameters...), std::index_sequence<kIndex...>,
                  const nb::handle* objects, const Origin* origins) {
  using Types = std::tuple<std::decay_t<Parameters>...>;
  constexpr size_t kFirst = kKind == Kind::kConstructor ? 1 : 0;
  std::optional<GivenSite> site;
  if constexpr (kKind == Kind::kOp) site.emplace(CurrentSite());
  // The braces convert from left to right.
  std::tuple<decltype(Convert<std::tuple_element_t<kIndex, Types>>({}, {}))...> arguments{
      Convert<std::tuple_element_t<kIndex, Types>>(objects[kFirst + kIndex],
                                                   origins[kFirst + kIndex])...};
  const auto call = [&] {
    if constexpr (sizeof...(kIndex) < sizeof...(Parameters)) {
      return function(std::get<kIndex>(arguments)..., Location::current());
    } else {
      return function(std::get<kIndex>(arguments)...);
    }
  };
  if constexpr (kKind == Kind::kConstructor) {
    new (&Uninitialized<Result>(objects[0], origins[0])) Result(call());
    nb::inst_mark_ready(objects[0]);
    return nb::none();
  } else if constexpr (std::is_void_v<Result>) {
    call();
    return nb::none();
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    return ToArray(call());
  } else {
    Result result = call();
    if constexpr (kKind == Kind::kOp) CheckOp(result);
    return nb::cast(std::move(result));
  }
}

template <Kind kKind, typename Scope, typename Result, typename... Parameters, typename... Extras>
void Define(Scope& scope, const char* name, Result (*function)(Parameters...),
            const Extras&... extras) {
  constexpr bool kIsMethod = !std::is_same_v<Scope, nb::module_>;
  constexpr bool kIsConstructor = kKind == Kind::kConstructor;
  constexpr size_t kCount = (size_t{!std::is_same_v<Parameters, Location>} + ... + 0);
  using Indices = std::make_index_sequence<kCount>;
  using Types = std::tuple<std::decay_t<Parameters>...>;

  auto annotations = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::vector<std::string>{
        Converter<std::tuple_element_t<kIndex, Types>>::Annotation()...};
  }(Indices());
  if (kIsConstructor) annotations.emplace(annotations.begin());
  Declaration declaration(kIsConstructor ? "__init__" : name, kIsMethod, std::move(annotations));
  (declaration.Add(extras), ...);
  const std::string signature =
      declaration.Signature(AnnotationOfResult<std::conditional_t<kIsConstructor, void, Result>>());

  std::vector<Origin> origins = declaration.origins();
  for (Origin& origin : origins) origin.function = name;
  Body body = [function, origins](const nb::handle* objects) {
    return Invoke<kKind>(function, Indices(), objects, origins.data());
  };
  const auto add = [&](const auto&... marks) {
    Register(std::make_index_sequence<kCount + (kIsConstructor ? 1 : 0)>(), std::move(body),
             nb::scope(scope), nb::name(name), nb::sig(signature.c_str()), marks...,
             Lenient(extras)...);
  };
  if constexpr (kIsMethod) {
    add(nb::is_method());
  } else {
    add();
  }
}

}  // namespace defining

// `function` is a pointer to a function, or a lambda that captures nothing.
template <typename Scope, typename Function, typename... Extras>
void Define(Scope& scope, const char* name, Function function, const Extras&... extras) {
  defining::Define<defining::Kind::kPlain>(scope, name, +function, extras...);
}

// For a function that adds nodes. They get the user's line, and their errors are raised at once.
template <typename Scope, typename Function, typename... Extras>
void DefineOp(Scope& scope, const char* name, Function function, const Extras&... extras) {
  defining::Define<defining::Kind::kOp>(scope, name, +function, extras...);
}

// Binds the class that `function` returns, with that as its constructor.
template <typename... Bases, typename Function, typename... Extras>
auto DefineClass(nb::module_& module, const char* name, const char* docstring, Function function,
                 const Extras&... extras) {
  using Class = decltype(std::function(+function))::result_type;
  nb::class_<Class, Bases...> bound(module, name, docstring);
  defining::Define<defining::Kind::kConstructor>(bound, name, +function, extras...);
  return bound;
}

}  // namespace sluice::python
