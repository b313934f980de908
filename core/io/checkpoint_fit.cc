#include "core/io/checkpoint_fit.h"

#include <algorithm>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

bool Fits(const StoredTensor& stored, const TensorType& type) {
  return stored.dtype == type.dtype && type.shape.Admits(stored.sizes);
}

std::string Describe(const StoredTensor& stored) {
  return (stored.dtype != DType::kUnknown ? ToString(stored.dtype) : stored.foreign_dtype) +
         ToString(stored.sizes);
}

// How many letters two keys share at their ends. Renaming usually changes a scope or a suffix.
size_t Likeness(const std::string& a, const std::string& b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::ranges::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).in1 - a.rbegin());
}

}  // namespace

std::optional<Diagnostic> CheckFit(const std::string& checkpoint,
                                   const std::vector<WantedTensor>& wanted,
                                   const std::map<std::string, StoredTensor>& stored,
                                   const std::set<std::string>& known_keys) {
  std::map<std::string, StoredTensor> unused = stored;
  std::erase_if(unused, [&](const auto& entry) { return known_keys.contains(entry.first); });
  std::vector<Subject> rows;
  std::set<std::string> listed;
  int64_t missing = 0;
  for (const auto& [key, type] : wanted) {
    const auto found = stored.find(key);
    const bool is_missing = found == stored.end();
    if ((!is_missing && Fits(found->second, type)) || !listed.insert(key).second) continue;
    if (!is_missing) {
      rows.push_back({key, "the model needs " + ToString(type) + ", but the checkpoint has " +
                               Describe(found->second)});
      continue;
    }
    ++missing;
    rows.push_back({key, "missing, " + ToString(type)});
    const std::string* best = nullptr;
    for (const auto& [other, entry] : unused) {
      if (Fits(entry, type) && (!best || Likeness(other, key) > Likeness(*best, key)))
        best = &other;
    }
    if (best != nullptr) rows.back().summary += "; was it renamed from `" + *best + "`?";
  }
  if (rows.empty()) return std::nullopt;
  const std::string message = absl::StrFormat(
      "the checkpoint `%s` does not fit the model: %s missing, %d of another type or shape, %d "
      "unused",
      checkpoint, CountOf(missing, "key"), std::ssize(rows) - missing, unused.size());
  for (const auto& [key, entry] : unused) rows.push_back({key, "unused, " + Describe(entry)});
  return Diagnostic{.code = "checkpoint-mismatch",
                    .message = message,
                    .subjects = rows,
                    .help = "nothing was restored"};
}

}  // namespace sluice
