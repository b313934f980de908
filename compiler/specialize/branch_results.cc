#include "compiler/specialize/branch_results.h"

#include <algorithm>

#include "ops/complex/complex.h"
#include "ops/lists/list.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"

namespace sluice {
namespace {

void RequireSameType(Value a, Value b) {
  if (a.type() == b.type()) return;
  throw Error(Diagnostic{
      .code = a.dtype() == b.dtype() ? "unsupported-dynamic-shape" : "type-mismatch",
      .message = "one branch gives " + ToString(a.type()) + " and another " + ToString(b.type())});
}

class Joiner {
 public:
  Joiner(NodeStore& store, const std::vector<Region*>& regions)
      : store_(store), regions_(regions), tensors_(regions.size()) {}

  std::vector<Value> Join(Value selector) {
    std::vector<Result> results;
    for (size_t i = 0; i < regions_[0]->results.size(); ++i) {
      std::vector<Value> alternatives;
      for (const Region* region : regions_) alternatives.push_back(region->results[i]);
      const auto model = std::ranges::find_if_not(alternatives, IsAbsent);
      if (model == alternatives.end()) {
        results.push_back({.tensor = {.outside = Absent(store_)}});
      } else {
        results.push_back(IsList(*model) ? JoinLists(alternatives, List::From(*model))
                                         : Result{.tensor = JoinTensors(alternatives)});
      }
    }
    for (size_t i = 0; i < regions_.size(); ++i) regions_[i]->results = tensors_[i];
    const std::vector<Value> outputs = primitive::Branch(selector, regions_);
    const auto value_of = [&](const Part& part) {
      if (!part.output) return part.outside;
      return part.is_complex ? Deinterleaved(outputs[*part.output]) : outputs[*part.output];
    };
    std::vector<Value> values;
    for (auto& [tensor, items, list] : results) {
      if (list) {
        list->length = value_of(tensor);
        list->items = value_of(items);
      }
      values.push_back(list ? list->AsValue() : value_of(tensor));
    }
    return values;
  }

 private:
  // An output of the branch, or a value that does not depend on which region runs.
  struct Part {
    std::optional<size_t> output;
    Value outside;
    bool is_complex = false;
  };
  struct Result {
    Part tensor;  // Of a list, its length.
    Part items;
    std::optional<List> list;
  };

  // Shapes and lengths must stay known, though they pass through a branch.
  static std::optional<Tensor> CommonConstant(const std::vector<Value>& alternatives) {
    std::optional<Tensor> common;
    for (const Value value : alternatives) {
      if (IsAbsent(value)) continue;
      const std::optional<Tensor> own = IsInteger(value.dtype()) ? ConstantOf(value) : std::nullopt;
      if (!own || (common && !common->IdenticalTo(*own))) return std::nullopt;
      common = own;
    }
    return common;
  }

  Part JoinTensors(const std::vector<Value>& alternatives) {
    if (const std::optional<Tensor> constant = CommonConstant(alternatives))
      return {.outside = store_.Constant(*constant)};
    const Value model = *std::ranges::find_if_not(alternatives, IsAbsent);
    for (size_t i = 0; i < regions_.size(); ++i) {
      const ContextChange inside = InRegion(store_, regions_[i]);
      const Value own = IsAbsent(alternatives[i]) ? primitive::Filled(model, 0) : alternatives[i];
      RequireSameType(model, own);
      tensors_[i].push_back(WithoutComplex(own));
    }
    return {.output = tensors_[0].size() - 1, .is_complex = model.dtype() == kC64};
  }

  Result JoinLists(const std::vector<Value>& alternatives, List joined) {
    int64_t capacity = 0;
    bool has_elements = false;
    for (const Value value : alternatives) {
      if (IsAbsent(value)) continue;
      const List list = List::From(value);
      joined.element_shape = MergeElementShapes(joined.element_shape, list.element_shape);
      joined.needs_room |= list.needs_room;
      has_elements |= !list.is_unset();
      for (const auto& [position, element] : list.separate)
        joined.element_shape = MergeElementShapes(joined.element_shape, element.shape());
    }
    for (size_t i = 0; i < regions_.size() && has_elements; ++i) {
      if (IsAbsent(alternatives[i])) continue;
      const ContextChange inside = InRegion(store_, regions_[i]);
      capacity = List::From(alternatives[i]).Stored(joined.element_shape, capacity).capacity();
    }
    std::vector<Value> lengths = alternatives;
    std::vector<Value> items = alternatives;
    for (size_t i = 0; i < regions_.size(); ++i) {
      if (IsAbsent(alternatives[i])) continue;
      const ContextChange inside = InRegion(store_, regions_[i]);
      const List list = List::From(alternatives[i]);
      lengths[i] = list.length;
      if (has_elements) items[i] = list.Stored(joined.element_shape, capacity).items;
    }
    joined.repeated.reset();
    joined.separate.clear();
    return {JoinTensors(lengths), has_elements ? JoinTensors(items) : Part(), joined};
  }

  NodeStore& store_;
  const std::vector<Region*>& regions_;
  std::vector<std::vector<Value>> tensors_;  // The results of each region.
};

}  // namespace

std::vector<Value> JoinBranches(Value selector, const std::vector<Region*>& regions) {
  return Joiner(*selector.node()->store, regions).Join(selector);
}

}  // namespace sluice
