// What layers are called. A name is how a layer finds its weights, in a checkpoint and in a shared
// model, so one that comes only from the order of the calls needs checking.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "frontend/node_store.h"

namespace sluice {

// The names that the lines of a `Shared` model have given their layers, over all its calls.
class SharedHistory {
 private:
  friend class SharedCall;

  std::mutex mutex_;
  std::map<std::string, std::string> name_by_use_;
};

// One call of a `Shared` model.
class SharedCall {
 public:
  explicit SharedCall(std::shared_ptr<SharedHistory> history) : history_(std::move(history)) {}

  // Notes that the layer at `location` is called `name`, in full, and gives the name that the same
  // layer had in the first call that made it.
  std::string FirstNameOf(const std::string& name, Location location);

 private:
  std::shared_ptr<SharedHistory> history_;
  std::map<std::string, int64_t> uses_;  // By line, as a loop or a helper makes many layers on one.
};

namespace nn {

enum Weights : bool { kWithoutWeights, kWithWeights };

struct LayerName {
  std::string_view stem;    // Numbered, unless there is a chosen name.
  std::string_view chosen;  // By the user.
  Weights weights = kWithoutWeights;
};

// The call that will give a new layer's first result its name, which is also that of its scope.
Call OutputOfLayer(NodeStore& store, const LayerName& name, Location location);
// Throws if that name would give the layer another's weights.
void CheckLayerName(const NodeStore& store, const LayerName& name, const Call& output);

// A scope's or a variable's name, with the numbers that the graph gave out left open.
struct NamePattern {
  std::string text;  // "encoder/dense#/kernel"
  int numbers = 0;
};
NamePattern PatternOf(const NodeStore& store, std::string_view name);

// "dense" and 3, for "dense_3". The number is 0 if the name ends in none.
std::pair<std::string_view, int64_t> SplitNumber(std::string_view name);

}  // namespace nn
}  // namespace sluice
