#include "importers/tensorflow/library.h"

namespace sluice::tensorflow {

const Flow& Library::Function(const std::string& name) {
  const auto record = model_.functions.find(name);
  if (record == model_.functions.end())
    Fail("dangling-input", "the function `%s` is not in the model", name);
  return functions_.try_emplace(name, record->second).first->second;
}

std::string Library::CalleeOf(const NodeRecord& node) const {
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall")
    return node.attributes.Get<std::string>("f");
  return model_.functions.contains(node.op) ? node.op : "";
}

}  // namespace sluice::tensorflow
