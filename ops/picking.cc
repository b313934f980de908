#include "ops/picking.h"

#include <algorithm>

#include "frontend/node_store.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {

Value RepeatAlong(Value x, int axis, int64_t repeats) {
  Sizes sizes = SizesOf(x);
  const Size outer = Product(sizes, 0, axis + 1);
  const Size inner = Product(sizes, axis + 1, sizes.size());
  sizes[axis] = ElementCount(Sizes{sizes[axis], repeats});
  const Value spaced = primitive::Reshape(x, {outer, 1, inner});
  return primitive::Reshape(primitive::Broadcast(spaced, {outer, repeats, inner}), sizes);
}

Value PickAlong(Value x, int axis, Dims picks) {
  Sizes sizes = SizesOf(x);
  const Size outer = Product(sizes, 0, axis);
  const int64_t extent = sizes[axis];
  const Size inner = Product(sizes, axis + 1, sizes.size());
  const int64_t count = std::ssize(picks);
  if (extent == 0) {
    if (count == 0) return x;
    Fail("shape-mismatch", "axis %d of %s has no elements to repeat", axis, ToString(x.type()));
  }
  const int64_t repeats = count / extent;
  bool only_repeats = count % extent == 0;
  for (int64_t i = 0; i < count; ++i) {
    picks[i] = std::clamp<int64_t>(picks[i], 0, extent - 1);
    only_repeats = only_repeats && picks[i] == i / repeats;
  }
  if (only_repeats) return RepeatAlong(x, axis, repeats);
  sizes[axis] = count;
  const Value table = x.node()->store->Constant(Tensor::Of({1, count}, picks));
  return primitive::Reshape(
      primitive::Gather(primitive::Reshape(x, {1, outer, extent, inner}), table), sizes);
}

}  // namespace sluice
