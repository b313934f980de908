// The handles of a graph, as Python holds them. Unlike those of C++, each keeps its graph alive.

#pragma once

// Every file must see the same conversions.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "sluice/sluice.h"

namespace sluice::python {

namespace nb = nanobind;

template <typename Handle>
struct Held {
  Graph graph;
  Handle handle;
};

// To Python a variable is a value too. Its handle is its value at the start of a run.
struct HeldVariable : Held<Value> {
  Variable variable() const { return Variable(handle.node()); }
};

inline Held<Value> Hold(Value value) { return {Graph::Of(value), value}; }
inline Held<Effect> Hold(Effect effect) { return {Graph::Of(effect.value()), effect}; }
inline HeldVariable Hold(const Variable& variable) { return {Hold(variable.at_start())}; }

// Gives Python a `Handle` in its holder. arguments.h has the other direction.
template <typename Handle>
struct HoldingCaster {
  static nb::handle from_cpp(const Handle& handle, nb::rv_policy,
                             nb::detail::cleanup_list* cleanup) noexcept {
    return nb::detail::make_caster<decltype(Hold(handle))>::from_cpp(Hold(handle),
                                                                     nb::rv_policy::move, cleanup);
  }
};

// Null unless `object` is an instance of the class that is bound for `T`.
template <typename T>
T* InstanceOf(nb::handle object) {
  T* instance = nullptr;
  return nb::try_cast(object, instance, /*convert=*/false) ? instance : nullptr;
}

}  // namespace sluice::python

// NOLINTBEGIN(readability-identifier-naming): these names are nanobind's.
namespace nanobind::detail {

template <>
struct type_caster<sluice::Value> : sluice::python::HoldingCaster<sluice::Value> {
  static constexpr auto Name = const_name("Value");
};
template <>
struct type_caster<sluice::Variable> : sluice::python::HoldingCaster<sluice::Variable> {
  static constexpr auto Name = const_name("Variable");
};
template <>
struct type_caster<sluice::Effect> : sluice::python::HoldingCaster<sluice::Effect> {
  static constexpr auto Name = const_name("Effect");
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
