#pragma once

#include "frontend/attributes.h"

namespace sluice {

// Many ops declare these.
inline constexpr Attr<int64_t> kAxisAttr("axis");
inline constexpr Attr<DType> kDTypeAttr("dtype");
inline constexpr Attr<Shape> kShapeAttr("shape");
inline constexpr Attr<Tensor> kValueAttr("value");

// Any node may have the annotations that follow, whatever its op.

// A read or a write that follows the writes to its variable that were defined before it, without
// needing them. The library's own are chained, so that a layer can be applied twice.
inline constexpr Attr<bool> kChainedAttr("chained", false);
// A write that does not use the old value.
inline constexpr Attr<bool> kOverwritesAttr("overwrites", false);
// A variable that is read only when its consumer runs, or a node that just hands one on.
inline constexpr Attr<bool> kReferenceAttr("reference", false);
// A node that leaves a scalar as it is.
inline constexpr Attr<bool> kKeepsScalarsAttr("keeps_scalars", false);
// A node that has the name which its user chose for a layer.
inline constexpr Attr<bool> kNamesLayerAttr("names_layer", false);
// The op of the model file's node that this one stands for. It keeps that node's attributes.
inline constexpr Attr<std::string> kOpInFileAttr("op_in_file", Presence::kDefaulted);
// An earlier node stands for the same one of the file.
inline constexpr Attr<bool> kRepeatedInFileAttr("op_in_file.again", false);
// See lenient_feeds.h.
inline constexpr Attr<bool> kLenientFeedsAttr("@lenient_feeds", false);
// A recorded graph has no type for a list. These outputs will be lists once the node is expanded.
inline constexpr Attr<Dims> kListOutputsAttr("list.outputs", Presence::kDefaulted);
// What an op gives on the host has open sizes in the rest of the run. For each output, a bit is set
// here for each axis whose size the model says is fixed.
inline constexpr Attr<Dims> kFixedAxesAttr("fixed.axes", Presence::kDefaulted);

inline constexpr auto kAnnotations = std::to_array<AttributeSpec>(
    {kChainedAttr, kOverwritesAttr, kReferenceAttr, kKeepsScalarsAttr, kNamesLayerAttr,
     kOpInFileAttr, kRepeatedInFileAttr, kLenientFeedsAttr, kListOutputsAttr, kFixedAxesAttr});

}  // namespace sluice
