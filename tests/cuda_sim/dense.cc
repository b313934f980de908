#include "tests/cuda_sim/dense.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "tests/cuda_sim/fault.h"
#include "tests/cuda_sim/narrow_floats.h"

namespace cuda_sim {
namespace {

// Calls `visit` with each element in order.
template <typename Element, typename Visit>
void Walk(Element* first, std::span<const Array::Axis> axes, Visit& visit) {
  auto [size, stride] = axes.front();
  if (axes.size() == 1) {
    for (int64_t i = 0; i < size; ++i) visit(first[i * stride]);
  } else {
    for (int64_t i = 0; i < size; ++i) Walk(first + (i * stride), axes.subspan(1), visit);
  }
}

template <typename Visit>
void ForEachElement(const Array& array, const Memory& memory, bool writes, Visit visit) {
  if (array.Count() == 0) return;
  memory.Note(array.address, array.Bytes(), writes);
  std::byte* data = memory.Resolve(array.address, array.Bytes(), array.name);
  if (array.is_bfloat) return Walk(reinterpret_cast<BFloat*>(data), array.axes, visit);
  if (array.element_size == 2) return Walk(reinterpret_cast<_Float16*>(data), array.axes, visit);
  if (array.element_size == 4) return Walk(reinterpret_cast<float*>(data), array.axes, visit);
  Walk(reinterpret_cast<double*>(data), array.axes, visit);
}

void CheckRange(const Memory& memory, uint64_t address, uint64_t size, uint64_t alignment,
                const char* name) {
  if (size == 0) return;
  try {
    memory.Holding(address, size, name);
  } catch (const Fault& fault) {
    Fail(CUDA_ERROR_INVALID_VALUE, fault.what());
  }
  Require(address % alignment == 0, name, " at ", Hex{address}, " is misaligned: it must be at a ",
          "multiple of ", alignment);
}

// One tile of the result, kept in registers.
template <typename T, int Rows, int Columns>
void MultiplyTile(int64_t k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  using Row [[clang::ext_vector_type(Columns)]] = T;
  std::array<Row, Rows> sums{};
  for (int64_t i = 0; i < k; ++i) {
    Row row;
    __builtin_memcpy(&row, b.data + (i * b.row_stride), sizeof(row));
    for (int r = 0; r < Rows; ++r) {
#pragma clang fp contract(fast)
      sums[r] += a.data[(r * a.row_stride) + (i * a.column_stride)] * row;
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int j = 0; j < Columns; ++j) c.data[(r * c.row_stride) + j] += sums[r][j];
  }
}

// Multiplies into as many whole panels of `Columns` as there are, and leaves the rest to narrower.
template <typename T, int Columns>
void MultiplyPanels(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b,
                    Matrix<T> c) {
  constexpr int kRows = 4;
  for (; n >= Columns; n -= Columns, b.data += Columns, c.data += Columns) {
    for (int64_t row = 0; row < m;) {
      bool whole = row + kRows <= m;
      (whole ? MultiplyTile<T, kRows, Columns>
             : MultiplyTile<T, 1, Columns>)(k,
                                            {a.data + (row * a.row_stride), a.row_stride,
                                             a.column_stride},
                                            b, {c.data + (row * c.row_stride), c.row_stride});
      row += whole ? kRows : 1;
    }
  }
  if constexpr (Columns > 1) MultiplyPanels<T, Columns / 4>(m, n, k, a, b, c);
}

}  // namespace

int64_t Array::Count() const {
  int64_t count = 1;
  for (Axis axis : axes) count *= axis.size;
  return count;
}

uint64_t Array::Bytes() const {
  uint64_t last = 0;
  for (Axis axis : axes) last += (axis.size - 1) * axis.stride;
  return Count() == 0 ? 0 : (last + 1) * element_size;
}

void Array::Check(const Memory& memory, uint64_t alignment) const {
  CheckRange(memory, address, Bytes(), std::max<uint64_t>(alignment, element_size), name);
}

bool Array::Overlaps(const Array& other) const {
  auto solid = [](const Array& array) {
    return array.Bytes() > 0 && array.Bytes() <= array.PackedBytes();
  };
  return solid(*this) && solid(other) && address < other.address + other.Bytes() &&
         other.address < address + Bytes();
}

template <typename T>
std::vector<T> Array::Read(const Memory& memory) const {
  std::vector<T> values(Count());
  ForEachElement(*this, memory, /*writes=*/false,
                 [next = values.data()](auto element) mutable { *next++ = element; });
  return values;
}

template <typename T>
void Array::Write(const Memory& memory, const std::vector<T>& values) const {
  ForEachElement(*this, memory, /*writes=*/true,
                 [next = values.data()](auto& element) mutable { element = *next++; });
}

void Workspace::Check(const Memory& memory, uint64_t needed, uint64_t alignment,
                      std::initializer_list<const Array*> operands) const {
  Require(size >= needed, "the workspace is too small: it has ", size,
          " bytes, and the algorithm needs ", needed);
  CheckRange(memory, address, size, alignment, "the workspace");
  Array whole{"", address, 1, {{static_cast<int64_t>(size), 1}}};
  for (const Array* operand : operands) {
    Require(!whole.Overlaps(*operand), "the workspace overlaps ", operand->name);
  }
}

void Workspace::Use(const Memory& memory) const {
  if (size == 0) return;
  // Both ends, as all of a large one would take longer than the product.
  std::byte* data = memory.Resolve(address, size, "the workspace");
  uint64_t part = std::min<uint64_t>(size, 1 << 16);
  memory.Note(address, part, /*writes=*/true);
  Scribble(data, part);
  Scribble(data + size - part, part);
}

void RoundToTf32(std::vector<float>& values) {
  for (float& value : values) value = NearestTf32(value);
}

double ReadScale(const void* pointer, bool is_double, const char* name) {
  Require(pointer != nullptr, name, " is a null pointer");
  Require(!Memory::IsDeviceAddress(AddressOf(pointer)), name,
          " is a device pointer used as a host pointer");
  return is_double ? *static_cast<const double*>(pointer) : *static_cast<const float*>(pointer);
}

template <typename T>
void MultiplyAdd(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b,
                 Matrix<T> c) {
  // Short sums keep a panel of `b` in the cache, and rounding errors small.
  constexpr int64_t kDepth = 256;
  for (; k > 0; k -= kDepth, a.data += kDepth * a.column_stride, b.data += kDepth * b.row_stride) {
    MultiplyPanels<T, 16>(m, n, std::min(k, kDepth), a, b, c);
  }
}

template std::vector<float> Array::Read(const Memory&) const;
template std::vector<double> Array::Read(const Memory&) const;
template void Array::Write(const Memory&, const std::vector<float>&) const;
template void Array::Write(const Memory&, const std::vector<double>&) const;
template void MultiplyAdd(int64_t, int64_t, int64_t, Matrix<const float>, Matrix<const float>,
                          Matrix<float>);
template void MultiplyAdd(int64_t, int64_t, int64_t, Matrix<const double>, Matrix<const double>,
                          Matrix<double>);

}  // namespace cuda_sim
