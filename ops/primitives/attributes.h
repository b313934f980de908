// The attributes of primitives that other folders read too.

#pragma once

#include "core/sizes/names.h"
#include "frontend/op_def.h"
#include "ops/primitives/combine.h"

namespace sluice::primitive {

inline constexpr auto kCombiners =
    std::to_array<std::string_view>({"replace", "add", "mul", "max", "min"});
inline std::string_view NameOf(Combine combiner) {
  return kCombiners.at(static_cast<size_t>(combiner));
}
inline constexpr Attr<Combine, std::string> kCombinerAttr("combiner", kCombiners);

inline constexpr Attr<Sizes> kResultSizesAttr("shape");
inline constexpr Attr<Sizes> kSizeValueAttr("value");
inline constexpr Attr<Sizes> kStartsAttr("starts");
inline constexpr Attr<Dims> kStridesAttr("strides");
inline constexpr Attr<Dims> kLowAttr("low");
inline constexpr Attr<Sizes> kHighAttr("high");
inline constexpr Attr<Dims> kAxesAttr("axes");
inline constexpr Attr<Dims> kPermutationAttr("permutation");
inline constexpr Attr<std::string> kMessageAttr("message");
inline constexpr Attr<std::string> kCalleeAttr("callee");

// Whether each element of the result is one of the operands', unchanged.
inline bool OnlyPicks(const OpDef& op, const Attributes& attributes) {
  return op.traits.picks_elements &&
         (!attributes.Has(kCombinerAttr) || attributes.Get(kCombinerAttr) == Combine::kReplace);
}

}  // namespace sluice::primitive
