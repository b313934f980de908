// The ops that the frontend itself makes. The rest are in ops/.

#pragma once

#include "frontend/op_def.h"

namespace sluice {

// Of a placeholder: what to feed it, and the layer that added it.
inline constexpr Attr<std::string> kHelpAttr("help", Presence::kDefaulted);
inline constexpr Attr<std::string> kAddedByAttr("added_by", Presence::kOptional);
// Of a region's argument: its position.
inline constexpr Attr<int64_t> kIndexAttr("index");
// Of an op that the session runs: it is run for its effect.
inline constexpr Attr<bool> kEffectAttr("effect", false);
// Of one that reads files: their paths.
inline constexpr Attr<std::vector<std::string>> kFilesAttr("files");
// Of the session's seed, and of each constant that fixes its value.
inline constexpr Attr<bool> kSessionSeedAttr("session_seed", false);
// Of what stands in for an op that Sluice lacks: the name of that op.
inline constexpr Attr<std::string> kUnknownOpAttr("op", Presence::kDefaulted);
// Of what stands in for a signature's tensor that an importer could not give.
inline constexpr Attr<std::string> kSignatureKeyAttr("key", Presence::kOptional);

// Attributes `dtype` and `shape`. In a specialised graph it stands for a feed.
const OpDef& PlaceholderOp();
// The same, with the default as its input.
const OpDef& PlaceholderWithDefaultOp();
// Attribute `value`.
const OpDef& ConstantOp();
// A plain number, `value`, that is to be used as a `dtype`.
const OpDef& NumberOp();
// Throws if that would turn it into an infinity. This is asked only of a new node, as a saved one
// keeps its meaning.
void CheckNumberStaysFinite(const Attributes& attributes);
const OpDef& IdentityOp();
// See `NodeStore::AddArgument`.
const OpDef& ArgumentOp();

}  // namespace sluice
