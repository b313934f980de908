#include "frontend/attributes.h"

#include <algorithm>

namespace sluice {

void Attributes::Set(std::string name, Attribute value) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
  entries_.emplace_back(std::move(name), std::move(value));
}

const Attribute* Attributes::Find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  return entry != entries_.end() ? &entry->value : nullptr;
}

void FailOnAttribute(std::string_view name, const Attribute* value) {
  Fail("invalid-argument", "the attribute `%s` %s", name,
       value == nullptr ? "is missing" : "has the wrong type");
}

bool AttributeSpec::Accepts(const Attribute& value) const {
  const bool may_be_open = type == Attribute(symbolic::Sizes()).index();
  return (value.index() == type || (may_be_open && std::holds_alternative<Dims>(value))) &&
         (choices.empty() || ChoiceOf(value) < choices.size());
}

size_t AttributeSpec::ChoiceOf(const Attribute& value) const {
  const auto* name = std::get_if<std::string>(&value);
  return name != nullptr ? std::ranges::find(choices, *name) - choices.begin()
                         : std::get<int64_t>(value);
}

}  // namespace sluice
