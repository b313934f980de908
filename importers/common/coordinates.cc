#include "importers/common/coordinates.h"

#include "importers/common/arguments.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {

Rows AsRows(const Expansion& op, Value x, Value coordinates, int64_t first_axis) {
  RequireDType(coordinates.type(), Accepts::kIntegers, "the indices");
  RequireMinimumRank(coordinates.type(), 1, "the indices");
  Sizes sizes = SizesOf(x);
  Sizes places = SizesOf(coordinates);
  const int64_t depth = places.back();
  const int64_t end = first_axis + depth;
  places.pop_back();
  if (end > x.rank()) {
    Fail("shape-mismatch", "the indices %s have more coordinates than %s has axes",
         ToString(coordinates.type()), ToString(x.type()));
  }
  Value numbers = Zeros(op, kI64, places);
  for (int64_t i = 0; i < depth; ++i) {
    const Value coordinate = Reshape(Slice(coordinates, -1, {i, i + 1}), places);
    primitive::AssertInRange(coordinate, sizes[first_axis + i]);
    numbers =
        (numbers * primitive::SizeLike(numbers, sizes[first_axis + i])) + Cast(coordinate, kI64);
  }
  sizes.insert(sizes.begin() + end, Product(sizes, first_axis, end));
  sizes.erase(sizes.begin() + first_axis, sizes.begin() + end);
  return {Reshape(x, sizes), numbers};
}

}  // namespace sluice
