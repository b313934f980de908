#include "ops/searching.h"

#include <bit>

#include "frontend/node_store.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {

// A binary search, which settles one bit of each count at a time.
Value CountBelow(Value sorted, Value values, bool or_equal) {
  const int64_t length = SizeAt(sorted, 1);
  const Value table = primitive::Reshape(sorted, {SizeAt(sorted, 0), 1, length, 1});
  Value count = BroadcastToSizes(values.node()->store->Constant(int64_t{0}), SizesOf(values));
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(length)); step > 0; step /= 2) {
    const Value more = count + step;
    const Value last = primitive::Reshape(primitive::Gather(table, more - 1), SizesOf(values));
    count = Where((more <= length) & (or_equal ? !(values < last) : last < values), more, count);
  }
  return count;
}

}  // namespace sluice
