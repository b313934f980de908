#include "frontend/provenance.h"

namespace sluice {

const Provenance& ProvenanceOf(const std::shared_ptr<const Provenance>& provenance) {
  static const auto* const none = new Provenance;
  return provenance ? *provenance : *none;
}

ContextChange InIteration(NodeStore& store, const Node& loop, Value index) {
  return {store, [&](BuildContext& context) {
            Provenance inside = ProvenanceOf(context.provenance);
            inside.iterations.push_back({&loop, index});
            context.provenance = std::make_shared<Provenance>(std::move(inside));
          }};
}

ContextChange OnBehalfOf(NodeStore& store, const Node* origin, Provenance provenance) {
  return {store, [&](BuildContext& context) {
            context.origin = origin;
            context.provenance = std::make_shared<Provenance>(std::move(provenance));
          }};
}

}  // namespace sluice
