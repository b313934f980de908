#include "frontend/attributes.h"

#include <algorithm>

namespace sluice {

void Attributes::Set(std::string name, Attribute value) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
  entries_.emplace_back(std::move(name), std::move(value));
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  return entry != entries_.end() ? &entry->second : nullptr;
}

}  // namespace sluice
