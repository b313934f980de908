#include "ops/data/features.h"

#include "absl/strings/str_join.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"

namespace sluice {
namespace {

// What stands for a part that is not there. Parts that are poisoned are no second mistake.
Value Lacking(const std::vector<Value>& values, const Diagnostic& why, Location location) {
  if (values.empty()) return {};
  const auto poisoned = std::ranges::find(values, DType::kUnknown, &Value::dtype);
  if (poisoned != values.end()) return *poisoned;
  const Call call = {.op = &IdentityOp(),
                     .inputs = {values.front()},
                     .location = location,
                     .name = "feature",
                     .infer = [&]() -> Types { throw Error(why); }};
  return values.front().node()->store->Apply(call).front();
}

}  // namespace

Features::Features(std::initializer_list<std::pair<std::string, Value>> named) {
  for (const auto& [name, value] : named) {
    names_.push_back(name);
    values_.push_back(value);
  }
}

Features::Features(std::vector<Value> values, std::vector<std::string> names)
    : values_(std::move(values)), names_(std::move(names)) {
  names_.resize(values_.size());
}

Value Features::operator[](const Key& key) const {
  const int64_t count = std::ssize(values_);
  if (key.name.empty()) {
    if (key.position >= 0 && key.position < count) return values_[key.position];
    return Lacking(values_,
                   {.code = "invalid-argument",
                    .message = absl::StrFormat("the element has %s, so there is no part %d",
                                               CountOf(count, "part"), key.position)},
                   key.location);
  }
  const int64_t position = std::ranges::find(names_, key.name) - names_.begin();
  if (position < count) return values_[position];
  std::vector<std::string> names = names_;
  std::erase(names, "");
  return Lacking(values_,
                 {.code = "unknown-name",
                  .message = "the element has no feature `" + key.name + "`",
                  .help = names.empty() ? "its parts have no names: ask for them by position"
                                        : "it has `" + absl::StrJoin(names, "`, `") + "`"},
                 key.location);
}

Features Features::With(const std::string& name, Value value) const {
  Features result = *this;
  const size_t position = std::ranges::find(names_, name) - names_.begin();
  if (position == size()) {
    result.names_.push_back(name);
    result.values_.emplace_back();
  }
  result.values_[position] = value;
  return result;
}

Features::operator std::vector<Feature>() const {
  std::vector<Feature> features;
  for (size_t i = 0; i < size(); ++i) features.emplace_back(names_[i], values_[i]);
  return features;
}

std::vector<Value> Features::Exactly(size_t count, Location location) const {
  if (count == size()) return values_;
  const Diagnostic why = {.code = "invalid-argument",
                          .message = absl::StrFormat("the element has %s, but is taken as %d",
                                                     CountOf(std::ssize(values_), "part"), count)};
  return std::vector(count, Lacking(values_, why, location));
}

}  // namespace sluice
