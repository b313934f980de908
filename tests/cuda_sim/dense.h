#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/cuda_sim/memory.h"

// What the stand-ins for cuBLASLt and cuDNN share. They compute in `float` or `double`.
namespace cuda_sim {

// A strided array of floats in device memory. Its last axis varies fastest when it is read.
struct Array {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  // From the first element to the end of the last.
  uint64_t Bytes() const;
  int64_t Count() const;
  uint64_t PackedBytes() const { return Count() * element_size; }
  // Whether it has too little room for each element to have a place of its own.
  bool OverlapsItself() const { return Bytes() < PackedBytes(); }
  // Fails unless it is in bounds of live memory and aligned.
  void Check(const Memory& memory, uint64_t alignment) const;
  // Whether the two have a byte in common. Arrays with gaps may interleave, and are let through.
  bool Overlaps(const Array& other) const;

  template <typename T>
  std::vector<T> Read(const Memory& memory) const;
  template <typename T>
  void Write(const Memory& memory, const std::vector<T>& values) const;

  const char* name = "";
  uint64_t address = 0;
  int element_size = 0;  // 2, 4 or 8.
  std::vector<Axis> axes;
  bool is_bfloat = false;
};

// Scratch memory that a call was given.
struct Workspace {
  void Check(const Memory& memory, uint64_t needed, uint64_t alignment,
             std::initializer_list<const Array*> operands) const;
  // Leaves garbage in it, as real libraries do.
  void Use(const Memory& memory) const;

  uint64_t address = 0;
  uint64_t size = 0;
};

// Keeps ten bits of each significand, as tensor cores do.
void RoundToTf32(std::vector<float>& values);
inline void RoundToTf32(std::vector<double>&) {}

// Reads `alpha` or `beta` from the host.
double ReadScale(const void* pointer, bool is_double, const char* name);

// A matrix in host memory.
template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

// c[m, n] += a[m, k] b[k, n], where the rows of `b` and `c` are contiguous.
template <typename T>
void MultiplyAdd(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b,
                 Matrix<T> c);

}  // namespace cuda_sim
