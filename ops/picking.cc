#include "ops/picking.h"

#include <algorithm>

#include "core/elements.h"
#include "frontend/node_store.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

// `picks` is [1, count].
Value Gathered(Value x, int axis, Value picks) {
  Sizes sizes = SizesOf(x);
  const Sizes table = {1, Product(sizes, 0, axis), sizes[axis],
                       Product(sizes, axis + 1, sizes.size())};
  if (sizes[axis] == 0) {
    if (SizeAt(picks, 1) == 0) return x;
    Fail("shape-mismatch", "axis %d of %s has no elements to repeat", axis, ToString(x.type()));
  }
  sizes[axis] = SizeAt(picks, 1);
  return primitive::Reshape(primitive::Gather(primitive::Reshape(x, table), picks), sizes);
}

}  // namespace

bool IsWorkedOutWhenCompiling(Size extent, Size count) {
  // Beyond this the reference evaluator would be slow, and hold much memory.
  constexpr int64_t kMostEntries = 1 << 16;
  return extent.is_constant() && count.is_constant() && count <= kMostEntries;
}

Value RepeatAlong(Value x, int axis, int64_t repeats) {
  Sizes sizes = SizesOf(x);
  const Size outer = Product(sizes, 0, axis + 1);
  const Size inner = Product(sizes, axis + 1, sizes.size());
  sizes[axis] = ElementCount(Sizes{sizes[axis], repeats});
  const Value spaced = primitive::Reshape(x, {outer, 1, inner});
  return primitive::Reshape(primitive::Broadcast(spaced, {outer, repeats, inner}), sizes);
}

Value PickAlong(Value x, int axis, Dims picks) {
  const Size extent = SizeAt(x, axis);
  const int64_t count = std::ssize(picks);
  if (extent.is_constant() && extent > 0) {
    const int64_t repeats = count / extent;
    bool only_repeats = count % extent == 0;
    for (int64_t i = 0; i < count; ++i) {
      picks[i] = std::clamp<int64_t>(picks[i], 0, extent - 1);
      only_repeats = only_repeats && picks[i] == i / repeats;
    }
    if (only_repeats) return RepeatAlong(x, axis, repeats);
  }
  return Gathered(x, axis, x.node()->store->Constant(Tensor::Of({1, count}, picks)));
}

Value PickAlong(Value x, int axis, Value picks) {
  const Size count = SizeAt(picks, 0);
  if (IsWorkedOutWhenCompiling(SizeAt(x, axis), count))
    return PickAlong(x, axis, Elements<int64_t>(x.node()->store->Known(picks)));
  return Gathered(x, axis, primitive::Reshape(picks, {1, count}));
}

}  // namespace sluice
