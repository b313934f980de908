#pragma once

#include <map>
#include <string>
#include <vector>

#include "importers/tensorflow/variable_emitter.h"

namespace sluice::tensorflow {

bool IsTable(const NodeRecord& node);
bool IsTableInitializer(const NodeRecord& node);
// In order.
const std::vector<std::string>& TableOpNames();

// A checkpoint's entries for a table are among the variables' values, with these after its name.
inline constexpr const char* kSavedKeys = "~keys";
inline constexpr const char* kSavedValues = "~values";

// A lookup table never changes. It gets its entries while the graph is built, from a checkpoint or
// from its first initialiser, which must be made before the ops that read it.
class TableEmitter {
 public:
  TableEmitter(Emitter& emitter, const ModelRecord& model, const VariableFacts& facts)
      : emitter_(emitter), model_(model), facts_(facts) {}

  // Any of the ops in `TableOpNames`.
  Emitted Emit(Task& task);

 private:
  struct Table {
    DType key_type;
    DType value_type;
    Value keys;  // Both are empty until it is initialised.
    Value values;
    std::optional<Diagnostic> failure;  // Of an initialiser.
  };

  Emitted EmitTable(const Task& task);
  void Initialize(const Task& task, Table& table);
  void ReadFile(const Task& task, Table& table);
  void Fill(const Task& task, Table& table, const Tensor& keys, const Tensor& values);

  Emitter& emitter_;
  const ModelRecord& model_;
  const VariableFacts& facts_;
  std::map<std::string, const Node*> by_identity_;
  std::map<const Node*, Table> tables_;
};

}  // namespace sluice::tensorflow
