// How the library itself makes variables and reads and writes them.

#pragma once

#include <functional>
#include <string_view>

#include "frontend/node_store.h"
#include "frontend/variable.h"

namespace sluice {

inline constexpr Attr<bool> kTrainableAttr("trainable", false);
// It only caches, and neither checkpoints nor saved sessions hold it.
inline constexpr Attr<bool> kTransientAttr("transient", false);
// Of one from a model file: the name of the op that gives it its first value.
inline constexpr Attr<std::string> kInitializerAttr("initializer", Presence::kDefaulted);

// `initial` is called at the top level, unless the variable is shared and exists.
Variable AddVariable(NodeStore& store, std::string_view name, const TensorType& type,
                     const std::function<Operand()>& initial, VariableOptions options,
                     Location location, Attributes attributes = {});

// Applies an op whose role is `kRead` or `kWrite`. Numbers among `operands` take `number_types`.
Value AccessVariable(const OpDef& op, const Variable& variable,
                     const std::vector<Operand>& operands, const std::vector<DType>& number_types,
                     Attributes attributes, Location location);

// A read that is chained (see `IsChained`).
Value ReadLatest(const Variable& variable, Location location);

// `Graph::TrainingPhase`. If it has to be added, diagnostics will say that `layer` did so.
Value TrainingPhase(NodeStore& store, std::string_view layer, Location location);

}  // namespace sluice
