#include "frontend/value.h"

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"

namespace sluice {

Value::Value(const Node* node, int index) : node_(node), index_(index) {
  if (node != nullptr && node->store != nullptr)
    graph_ = internal::LifetimeWatch(node->store->lifetime());
}

const TensorType& Value::type() const {
  static const auto* const unknown = new TensorType;
  return node() != nullptr ? node_->types[index_] : *unknown;
}

std::string Value::name() const {
  if (node() == nullptr) return "";
  return index_ == 0 ? node_->name : absl::StrCat(node_->name, ":", index_);
}

Value Value::Named(std::string_view name, Location location) const {
  if (node() == nullptr) return *this;
  const Call call = {.op = &IdentityOp(),
                     .inputs = {*this},
                     .location = location,
                     .name = std::string(name),
                     .name_must_be_free = true};
  return node_->store->Apply(call).front();
}

std::ostream& operator<<(std::ostream& stream, const Value& value) {
  return stream << "`" << value.name() << "`: " << value.type() << " (no value until a run)";
}

}  // namespace sluice
