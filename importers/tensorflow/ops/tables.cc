// What the ops on a lookup table become. The graph builder puts its keys and values in place of its
// handle.

#include "frontend/node_store.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/strings/lookup.h"

namespace sluice::tensorflow {
namespace {

const bool kRegistered = RegisterTensorFlowOps({
    {"_TableFind", "Tin, Tout, Tin, Tout -> Tout",
     [](const Expansion& op) { return Lookup(op[0], op[1], op[2], op[3]); }},
    {"_TableSize", "Tkeys, Tvalues -> i64",
     [](const Expansion& op) { return op.Constant(CountDistinctKeys(op.store.ToHost(op[0]))); }},
});

}  // namespace
}  // namespace sluice::tensorflow
