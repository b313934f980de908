#include "runtime/train/lost_weights.h"

#include "core/diagnostics/error.h"
#include "runtime/train/variable_matching.h"

namespace sluice::train {
namespace {

// An optimiser calls its state "OPTIMISER/VARIABLE/SLOT", and gives it the variable's sizes.
bool IsSlot(const std::string& name, const CheckpointEntries& entries) {
  const size_t end = name.rfind('/');
  for (size_t slash = name.find('/'); slash < end; slash = name.find('/', slash + 1)) {
    const auto owner = entries.find(name.substr(slash + 1, end - slash - 1));
    if (owner != entries.end() && owner->second.dims() == entries.at(name).dims()) return true;
  }
  return false;
}

// A checkpoint does not say what a variable is for, so this goes by the names that Sluice gives.
bool IsBookkeeping(const std::string& name, const CheckpointEntries& entries) {
  const TensorType type = entries.at(name).type();
  if (type == TensorType{kU64, {}} && name.find("random_state") != std::string::npos) return true;
  if (type == TensorType{kI64, {}} && (name == "global_step" || name.ends_with("/steps")))
    return true;
  return name.starts_with(kReservedPrefix) || (type.dtype == kF64 && name.ends_with("/totals")) ||
         IsSlot(name, entries);
}

// A scalar, such as a counter, may be given another element type.
bool Continues(const TensorType& variable, const Tensor& stored) {
  return variable == stored.type() || (variable.shape.rank() == 0 && stored.rank() == 0);
}

}  // namespace

TypesByName TypesIn(const CheckpointEntries& entries) {
  TypesByName types;
  for (const auto& [name, tensor] : entries) types[name] = tensor.type();
  return types;
}

void RequireNoLostWeights(const CheckpointFile& stored, const TypesByName& model) {
  std::vector<Subject> rows;
  for (const auto& [name, tensor] : stored.entries) {
    const auto own = model.find(name);
    if ((own != model.end() && Continues(own->second, tensor)) ||
        IsBookkeeping(name, stored.entries))
      continue;
    rows.push_back({name, ToString(tensor.type()) + ", but the model has " +
                              (own != model.end() ? ToString(own->second) : "no such variable")});
  }
  if (rows.empty()) return;
  throw Error(Diagnostic{
      .code = "checkpoint-mismatch",
      .message = absl::StrFormat("`%s` is of another model: going on in its folder would lose %s",
                                 stored.path.string(), CountOf(std::ssize(rows), "variable")),
      .subjects = rows,
      .help = "the folder is unchanged; give this model a folder of its own, and take the old "
              "weights with `warm_start` or `RestoreCheckpoint`"});
}

}  // namespace sluice::train
