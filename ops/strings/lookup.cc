#include "ops/strings/lookup.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/elements.h"
#include "frontend/node_store.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/searching.h"
#include "ops/strings/text.h"

namespace sluice {
namespace {

// The elements as bytes that are equal if the elements are.
class Spellings {
 public:
  explicit Spellings(Tensor tensor) : tensor_(std::move(tensor)) {
    if (!IsFloat(tensor_.dtype())) return;
    tensor_ = tensor_.Cast(kF64);
    for (double& x : tensor_.mutable_data<double>()) x = std::isnan(x) ? NAN : x + 0.0;
  }

  std::string_view operator[](int64_t i) const {
    if (tensor_.dtype() == kString) return tensor_.strings()[i];
    const size_t width = SizeOf(tensor_.dtype());
    return {reinterpret_cast<const char*>(tensor_.bytes().data()) + (i * width), width};
  }

 private:
  Tensor tensor_;
};

class Index {
 public:
  explicit Index(const Tensor& keys) : keys_(keys) {
    for (int64_t i = 0; i < keys.size(); ++i) positions_[keys_[i]] = i;
  }

  int64_t size() const { return std::ssize(positions_); }
  // -1 if there is no such key.
  int64_t Find(std::string_view key) const {
    const auto entry = positions_.find(key);
    return entry != positions_.end() ? entry->second : -1;
  }

 private:
  Spellings keys_;
  std::unordered_map<std::string_view, int64_t> positions_;
};

// Indices are kept by the address of their keys, which a copy of the tensor holds on to.
std::shared_ptr<const Index> IndexOf(const Tensor& keys) {
  struct Kept {
    Tensor keys;
    std::shared_ptr<const Index> index;
  };
  static auto* const mutex = new std::mutex;
  static auto* const kept = new std::map<std::pair<const void*, int64_t>, Kept>;
  const bool are_strings = keys.dtype() == kString;
  const std::pair<const void*, int64_t> identity = {
      are_strings ? static_cast<const void*>(keys.strings().data()) : keys.bytes().data(),
      keys.size()};
  const std::scoped_lock lock(*mutex);
  if (const auto entry = kept->find(identity); entry != kept->end()) return entry->second.index;
  std::erase_if(*kept, [](const auto& entry) { return !entry.second.keys.is_shared(); });
  // The index has elements of its own, so that it does not count as a user of these.
  Tensor own = are_strings
                   ? Tensor::Strings(keys.dims(), {keys.strings().begin(), keys.strings().end()})
                   : keys;
  own.Unshare();
  return kept->emplace(identity, Kept{keys, std::make_shared<const Index>(own)})
      .first->second.index;
}

Tensor LookUpOnHost(const HostCall& op) {
  const std::shared_ptr<const Index> index = IndexOf(op[0]);
  const Spellings queries(op[2]);
  std::vector<int64_t> positions(op[2].size());
  for (int64_t i = 0; i < op[2].size(); ++i) {
    positions[i] = index->Find(queries[i]);
    if (positions[i] < 0 && op[3].size() > 1) positions[i] -= i;
  }
  return PickElements(op[1], op[3], positions).Reshaped(op[2].dims());
}

// The positions of the keys in ascending order, with NaN first. Equal ones keep their order.
std::vector<int64_t> Ascending(const Tensor& keys) {
  return InWideType(keys.dtype(), [&]<typename Wide>() {
    const std::vector<Wide> elements = Elements<Wide>(keys);
    std::vector<int64_t> order = AxisRange(0, keys.size());
    std::ranges::sort(order, {}, [&](int64_t i) {
      const bool is_number = !std::isnan(elements[i]);
      return std::tuple(is_number, is_number ? elements[i] : 0, i);
    });
    return order;
  });
}

Value Search(const Tensor& keys, Value values, Value queries, Value fallback) {
  NodeStore& store = *queries.node()->store;
  const Sizes sizes = SizesOf(queries);
  const Value row = primitive::Reshape(queries, {1, ElementCount(sizes)});
  const auto at = [&](Value table, Value positions) {
    const Value picked =
        primitive::Gather(primitive::Reshape(table, {1, 1, keys.size(), 1}), positions);
    return primitive::Reshape(picked, SizesOf(positions));
  };
  const std::vector<int64_t> order = Ascending(keys);
  const Value sorted = store.Constant(PickElements(keys, keys, order).Reshaped({1, keys.size()}));
  Value last = CountBelow(sorted, row, /*or_equal=*/true) - 1;
  Value is_found = Equal(at(sorted, last), row);
  if (IsFloat(keys.dtype())) {
    const int64_t nans =
        std::ranges::count_if(Elements<double>(keys), [](double key) { return std::isnan(key); });
    last = Where(IsNan(row), nans - 1, last);
    is_found = Where(IsNan(row), nans > 0, is_found);
  }
  const Value found = at(at(values, store.Constant(Tensor::Of({1, keys.size()}, order))), last);
  return Where(primitive::Reshape(is_found, sizes), primitive::Reshape(found, sizes), fallback);
}

}  // namespace

Value Lookup(Value keys, Value values, Value queries, Value fallback) {
  RequireSameDType(std::array{keys.type(), queries.type()});
  RequireSameDType(std::array{values.type(), fallback.type()});
  if (ElementCount(SizesOf(keys)) != ElementCount(SizesOf(values))) {
    Fail("shape-mismatch", "the table's keys are %s, but its values are %s", ToString(keys.type()),
         ToString(values.type()));
  }
  if (ElementCount(SizesOf(fallback)) == 1) {
    fallback = primitive::Reshape(fallback, {});
  } else if (fallback.shape() != queries.shape()) {
    Fail("shape-mismatch", "the default is %s, which is neither one element nor one for each of %s",
         ToString(fallback.type()), ToString(queries.type()));
  }
  NodeStore& store = *queries.node()->store;
  if (keys.dtype() == kString || values.dtype() == kString)
    return OnHost(LookUpOnHost)({{std::array{keys, values, queries, fallback}, {}}, store}).front();
  const Tensor known = store.ToHost(keys);
  if (known.size() == 0) return primitive::Broadcast(fallback, SizesOf(queries));
  return Search(known, values, queries, fallback);
}

int64_t CountDistinctKeys(const Tensor& keys) { return IndexOf(keys)->size(); }

std::optional<int64_t> FindConflict(const Tensor& keys, const Tensor& values) {
  const Index index(keys);
  const Spellings key(keys);
  const Spellings value(values);
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (value[index.Find(key[i])] != value[i]) return i;
  }
  return std::nullopt;
}

}  // namespace sluice
