#include "compiler/aot/description.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sluice {

bool LibraryDescription::Function::has_batch() const {
  return std::ranges::any_of(inputs, [](const Port& port) { return port.batch_axis >= 0; });
}

bool LibraryDescription::Function::Takes(int64_t batch) const {
  return std::ranges::count(batch_sizes, batch) > 0 ||
         (largest_batch > 0 && batch >= 0 && batch <= largest_batch);
}

TensorType LibraryDescription::Function::TypeOf(const Port& port) const {
  std::vector<Dim> dims;
  for (int axis = 0; axis < std::ssize(port.sizes[0]); ++axis) {
    const int64_t size = port.sizes[0][axis];
    bool is_fixed = true;
    for (const Dims& sizes : port.sizes) {
      if (sizes.size() != port.sizes[0].size()) return {port.dtype};
      is_fixed = is_fixed && sizes[axis] == size;
    }
    const int64_t per_row = size / batch_sizes[0];
    if (axis == port.batch_axis) {
      dims.emplace_back(per_row == 1 ? "batch" : absl::StrCat(per_row, "*batch"));
    } else {
      dims.push_back(is_fixed ? Dim(size) : Dim());
    }
  }
  return {port.dtype, dims};
}

Dims LibraryDescription::Function::SizesOf(const Port& port, int64_t batch) const {
  const auto listed = std::ranges::find(batch_sizes, batch);
  if (listed != batch_sizes.end()) return port.sizes[listed - batch_sizes.begin()];
  Dims sizes = port.sizes[0];
  if (port.batch_axis >= 0)
    sizes[port.batch_axis] = sizes[port.batch_axis] / batch_sizes[0] * batch;
  return sizes;
}

}  // namespace sluice
