#include "frontend/circumstances.h"

namespace sluice {

const Circumstances& CircumstancesOf(const std::shared_ptr<const Circumstances>& circumstances) {
  static const auto* const none = new Circumstances;
  return circumstances ? *circumstances : *none;
}

ContextChange InIteration(NodeStore& store, const Node& loop, Value index) {
  return {store, [&](BuildContext& context) {
            Circumstances inside = CircumstancesOf(context.circumstances);
            inside.turns.push_back({&loop, index});
            context.circumstances = std::make_shared<Circumstances>(std::move(inside));
          }};
}

ContextChange OnBehalfOf(NodeStore& store, const Node* origin, Circumstances circumstances) {
  return {store, [&](BuildContext& context) {
            context.origin = origin;
            context.circumstances = std::make_shared<Circumstances>(std::move(circumstances));
          }};
}

}  // namespace sluice
