#include "ops/data/iterator.h"

#include "frontend/node_store.h"
#include "ops/data/recording.h"

namespace sluice {
namespace {

using data::Op;

Effect AddInitializer(Value iterator, const Dataset& dataset, bool is_automatic,
                      Location location) {
  const auto check = [&] {
    const std::vector<FeatureType> declared = data::TypesOf(iterator.node()->attributes);
    std::vector<TensorType> parts;
    for (const auto& [name, dtype, shape] : dataset.types()) parts.push_back({dtype, shape});
    data::CheckParts(parts, declared, "the iterator");
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string& name = dataset.types()[i].name;
      if (name.empty() || declared[i].name.empty() || name == declared[i].name) continue;
      Fail("invalid-argument", "part %d of an element is `%s`, but the iterator has `%s` there", i,
           name, declared[i].name);
    }
  };
  Call call = data::TokenCall(Op::kInitialize, {iterator, dataset.handle()},
                              {{data::kAutomaticAttr, is_automatic}}, location, check);
  call.name = iterator.name() + "/initializer";
  NodeStore& store = *iterator.node()->store;
  const ContextChange unscoped(store, [](BuildContext& context) { context.name_prefix.clear(); });
  return store.Apply(call).front();
}

}  // namespace

Iterator::Iterator(const Dataset& dataset, Location location) {
  if (dataset.handle().node() == nullptr) return;
  NodeStore& store = *dataset.handle().node()->store;
  const ContextChange top = AtTopLevel(store);
  Call call = data::TokenCall(Op::kIterator, {}, {}, location);
  data::SetTypes(call.attributes, dataset.types());
  // So that a run which needs the iterator finds what is wrong with the dataset.
  if (dataset.handle().dtype() == DType::kUnknown) call.inputs = {dataset.handle()};
  handle_ = store.Apply(call).front();
  initializer_ = AddInitializer(handle_, dataset, /*is_automatic=*/true, location);
}

std::vector<Iterator> Iterator::AllIn(const Graph& graph) {
  std::vector<Iterator> iterators;
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    if (node->op != &data::DefinitionOf(Op::kIterator)) continue;
    Iterator& iterator = iterators.emplace_back();
    iterator.handle_ = {node, 0};
    if (const std::vector<const Node*> found = data::InitializersOf(*node); !found.empty())
      iterator.initializer_ = Value(found.front(), 0);
  }
  return iterators;
}

Features Iterator::Next(Location location) const {
  if (handle_.node() == nullptr) return {};
  return data::AddElement(*handle_.node()->store,
                          data::TokenCall(Op::kNext, {handle_}, {}, location),
                          data::TypesOf(handle_.node()->attributes));
}

Effect Iterator::InitializerFor(const Dataset& dataset, Location location) const {
  if (handle_.node() == nullptr) return {};
  return AddInitializer(handle_, dataset, /*is_automatic=*/false, location);
}

}  // namespace sluice
