// Holds a node against its op's signature. Its functions throw `Error` if it does not fit.

#pragma once

#include <span>
#include <vector>

#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// Throws if Sluice lacks it.
DType Supported(const ElementType& type);

// How many inputs or outputs an item of the signature stands for.
int64_t CountAt(const Port& port, const NodeRecord& node);

// The types that the node's attributes give its inputs; unknown where they give none.
std::vector<DType> DeclaredInputTypes(const Signature& signature, const NodeRecord& node);

// The types of the node's outputs. Each type variable becomes an attribute, for the expansion,
// and so does the list `T` of a named output, as `T.types`.
std::vector<DType> BindTypes(const Signature& signature, std::span<const DType> inputs,
                             NodeRecord& node);

}  // namespace sluice::tensorflow
