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

Attribute SizesAttribute(const symbolic::Sizes& sizes) {
  return AreConstant(sizes) ? Attribute(ExamplesOf(sizes)) : Attribute(sizes);
}

symbolic::Sizes Attributes::GetSizes(std::string_view name) const {
  const auto* sizes = std::get_if<symbolic::Sizes>(Find(name));
  return sizes != nullptr ? *sizes : symbolic::Sizes(Get<Dims>(name));
}

}  // namespace sluice
