// Whether restoring by name would give a layer another layer's weights.
//
// Layers without a name are numbered in the order in which they are made. That order changes with
// the compiler, where two are operands of one call, and with the mode, where only training builds
// one. So each layer is compared with its namesake in the checkpoint, and with the others there of
// its family ("dense_N" in one scope) and types. The comparison is relative: a model may change in
// any way, so long as no layer then looks more like another than like its namesake.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/train/layer_records.h"

namespace sluice::train {

struct StoredLayer {
  std::string key;  // Of its first weight, in the file.
  LayerRecord record;
};

struct LayerCheck {
  std::string checkpoint;
  std::vector<Layer> model;
  // By the name that the first weight has after any renames.
  std::map<std::string, StoredLayer> stored;
  // The variables that the restore is for. Those that are left out only claim their namesakes.
  std::set<std::string> wanted;
  // The rename that leads to a name, if any. The user has told apart layers of different renames.
  std::function<std::string(const std::string& name)> rename_of;
};

// The error for the first layer that is, or may as well be, another than its name says.
std::optional<Diagnostic> FindWrongLayer(const LayerCheck& check);

}  // namespace sluice::train
