#include "importers/tensorflow/table_emitter.h"

#include <algorithm>

#include "core/io/input_file.h"
#include "core/limits.h"
#include "frontend/basic_ops.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/task_binding.h"
#include "importers/tensorflow/vocabulary.h"
#include "ops/primitives/type_rules.h"
#include "ops/strings/lookup.h"

namespace sluice::tensorflow {
namespace {

constexpr int kMaxFoldDepth = 8;

// Its elements, if it is a constant or is numbered as TensorFlow's library numbers a list of
// `count` keys. Otherwise each run of the host would have to compute them again.
std::optional<Tensor> Folded(Value value, int64_t count, int depth = 0) {
  const Node& node = *value.node();
  if (node.defect || depth == kMaxFoldDepth) return std::nullopt;
  if (node.op == &ConstantOp()) return node.attributes.Get<Tensor>("value");
  const std::string& op = node.op->name;
  if (op == "tf.IdentityN") return Folded(node.inputs[value.index()], count, depth + 1);
  if (op != "tf.Cast" && op != "tf.Size" && op != "tf.Range") return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value input : node.inputs) {
    const std::optional<Tensor> operand = Folded(input, count, depth + 1);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  if (op == "tf.Cast") return operands[0].Cast(value.dtype());
  if (op == "tf.Size") return Tensor(operands[0].size()).Cast(value.dtype());
  const auto equals = [&](size_t i, int64_t number) {
    return operands[i].Cast(kF64).IdenticalTo(static_cast<double>(number));
  };
  if (!equals(0, 0) || !equals(1, count) || !equals(2, 1)) return std::nullopt;
  return Tensor::Vector(AxisRange(0, count)).Cast(value.dtype());
}

}  // namespace

bool IsTable(const NodeRecord& node) {
  return node.op == "HashTable" || node.op == "HashTableV2" || node.op == "MutableHashTable" ||
         node.op == "MutableHashTableV2";
}

bool IsTableInitializer(const NodeRecord& node) {
  return node.op.starts_with("InitializeTable") || node.op.starts_with("LookupTableImport");
}

const std::vector<std::string>& TableOpNames() {
  static const auto* const names = [] {
    auto* both = new std::vector<std::string>;
    for (const std::string name :
         {"HashTable", "InitializeTable", "InitializeTableFromTextFile", "LookupTableExport",
          "LookupTableFind", "LookupTableImport", "LookupTableSize", "MutableHashTable"})
      both->insert(both->end(), {name, name + "V2"});
    std::ranges::sort(*both);
    return both;
  }();
  return *names;
}

Emitted TableEmitter::Emit(Task& task) {
  if (IsTable(task.record)) return EmitTable(task);
  const Node* handle = Input(task, 0).table;
  if (handle == nullptr) FailAsStateless(task, 0, "table");
  Table& table = tables_.at(handle);
  if (IsTableInitializer(task.record)) {
    try {
      if (table.keys.node() == nullptr) Initialize(task, table);
    } catch (const Error& error) {
      if (!table.failure) table.failure = error.diagnostics().front();
      throw;
    }
    return AsEmitted(emitter_.AddOwn(task, Forwarding({})));
  }

  task.inputs[0] = {table.values};
  task.inputs.insert(task.inputs.begin(), {table.keys});
  if (table.keys.node() == nullptr) {
    throw Error(table.failure.value_or(Diagnostic{
        .code = "uninitialized-table",
        .message = "nothing in the model gives the table `" + handle->name + "` its entries",
        .help = "export the model with the table's initialiser, or feed this node's output"}));
  }
  const std::string& op = task.record.op;
  if (op.starts_with("LookupTableExport"))
    return AsEmitted(emitter_.AddOwn(task, Forwarding({table.keys, table.values})));
  const char* own_op = op.starts_with("LookupTableFind") ? "_TableFind" : "_TableSize";
  return AsEmitted(emitter_.AddOwn(task, Bind(task, *FindTensorFlowOp(own_op))));
}

Emitted TableEmitter::EmitTable(const Task& task) {
  if (task.record.defect) throw Error(*task.record.defect);
  const Table empty = {RequiredType(task.record, "key_dtype"),
                       RequiredType(task.record, "value_dtype")};
  NodeRecord named = task.record;
  named.name = task.name;
  const std::string identity = IdentityOfVariable(named);
  const Node& node = emitter_.AddOwn(task, Forwarding({emitter_.token()}));
  const Node* first = by_identity_.try_emplace(identity, &node).first->second;
  if (first == &node) {
    Table& table = tables_[first] = empty;
    const auto keys = facts_.values.find(identity + kSavedKeys);
    const auto values = facts_.values.find(identity + kSavedValues);
    if (keys != facts_.values.end() && values != facts_.values.end())
      Fill(task, table, keys->second, values->second);
  }
  return {&node, {{.value = emitter_.token(), .table = first}}};
}

void TableEmitter::Initialize(const Task& task, Table& table) {
  if (task.record.op.starts_with("InitializeTableFromTextFile")) return ReadFile(task, table);
  const Value keys = Input(task, 1).value;
  const Value values = Input(task, 2).value;
  std::optional<Tensor> known_keys = Folded(keys, 0);
  const std::optional<Tensor> known_values = Folded(values, known_keys ? known_keys->size() : 0);
  if (!known_keys && known_values) known_keys = Folded(keys, known_values->size());
  if (known_keys && known_values) return Fill(task, table, *known_keys, *known_values);
  for (const Value part : {keys, values}) {
    if (part.node()->region != nullptr)
      Fail("unsupported-control-flow", "the table's entries are computed in a branch or a loop");
    // The saver's own initialiser has no use without a checkpoint.
    if (part.node()->attributes.Get(kOpInFileAttr) == "RestoreV2") return;
  }
  table.keys = keys;
  table.values = values;
}

void TableEmitter::ReadFile(const Task& task, Table& table) {
  const std::optional<Tensor> name = Folded(Input(task, 1).value, 0);
  if (!name) Fail("unsupported-attribute", "the path of a vocabulary file must be a constant");
  const Attributes& given = task.record.attributes;
  const auto delimiter = given.GetOr<std::string>("delimiter", "\t");
  if (delimiter.size() != 1) Fail("invalid-node", "the delimiter must be one byte");
  const VocabularyFormat format = {.keys = {given.Get<int64_t>("key_index"), table.key_type},
                                   .values = {given.Get<int64_t>("value_index"), table.value_type},
                                   .delimiter = delimiter[0],
                                   .lines = given.GetOr<int64_t>("vocab_size", -1),
                                   .first_number = given.GetOr<int64_t>("offset", 0)};
  const InputFile file(FindVocabulary(model_.graph.file, ScalarText(*name, "the path")));
  const auto [keys, values] = WithContext("cannot read `" + file.path().string() + "`", [&] {
    limits::kStringBytes.Check(file.size(), "it takes");
    return ParseVocabulary(FileContents(file).bytes(), format);
  });
  Fill(task, table, keys, values);
}

void TableEmitter::Fill(const Task& task, Table& table, const Tensor& keys, const Tensor& values) {
  if (keys.dtype() != table.key_type || values.dtype() != table.value_type ||
      keys.dims() != values.dims()) {
    Fail("invalid-node", "a table from %s to %s cannot have the keys %s and the values %s",
         ToString(table.key_type), ToString(table.value_type), ToString(keys.type()),
         ToString(values.type()));
  }
  if (const std::optional<int64_t> entry = FindConflict(keys, values)) {
    Fail("invalid-node", "the key %s, at position %d of the table, comes again with another value",
         ElementToString(keys, *entry), *entry);
  }
  const ContextChange top = AtTopLevel(emitter_.store());
  table.keys = emitter_.AddConstant(task, keys);
  table.values = emitter_.AddConstant(task, values);
}

}  // namespace sluice::tensorflow
