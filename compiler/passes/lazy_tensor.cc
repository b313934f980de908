#include "compiler/passes/lazy_tensor.h"

#include <algorithm>
#include <cstring>

#include "llvm/ADT/STLExtras.h"

namespace sluice::ir {
namespace {

template <size_t kBytes>
void Gather(const std::byte* source, int64_t stride, int64_t count, std::byte* target) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + (i * kBytes), source + (i * stride), kBytes);
}

// So many runs of `size` bytes, which start `stride` bytes apart.
void GatherRuns(const std::byte* source, int64_t size, int64_t stride, int64_t count,
                std::byte* target) {
  if (size == 1) return Gather<1>(source, stride, count, target);
  if (size == 2) return Gather<2>(source, stride, count, target);
  if (size == 4) return Gather<4>(source, stride, count, target);
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + (i * size), source + (i * stride), size);
}

}  // namespace

LazyTensor::LazyTensor(Tensor tensor) : source_(std::move(tensor)), axes_(source_.rank()) {
  int64_t stride = 1;
  for (size_t axis = axes_.size(); axis-- > 0; stride *= source_.dims()[axis])
    axes_[axis] = {{source_.dims()[axis], stride}};
}

Dims LazyTensor::dims() const {
  Dims dims(axes_.size(), 1);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    for (const Loop& loop : axes_[axis]) dims[axis] *= loop.extent;
  }
  return dims;
}

LazyTensor::Axis LazyTensor::Joined(std::span<const Axis> axes) {
  Axis loops;
  for (const Axis& axis : axes) {
    for (Loop loop : axis) {
      if (loop.extent == 1) continue;
      if (!loops.empty() && loops.back().stride == loop.extent * loop.stride &&
          loops.back().scale_stride == loop.extent * loop.scale_stride) {
        loop.extent *= loops.back().extent;
        loops.pop_back();
      }
      loops.push_back(loop);
    }
  }
  return loops;
}

std::optional<LazyTensor> LazyTensor::Reshaped(const Dims& dims) const {
  if (ElementCount(dims) == 0) return std::nullopt;
  Axis loops = Joined(axes_);
  LazyTensor result = *this;
  result.axes_.assign(dims.size(), {});
  for (size_t axis = dims.size(); axis-- > 0;) {
    for (int64_t wanted = dims[axis]; wanted > 1;) {
      Loop& last = loops.back();
      const int64_t taken = std::min(wanted, last.extent);
      if (wanted % taken != 0 || last.extent % taken != 0) return std::nullopt;
      result.axes_[axis].insert(result.axes_[axis].begin(),
                                {taken, last.stride, last.scale_stride});
      last = {last.extent / taken, last.stride * taken, last.scale_stride * taken};
      if (last.extent == 1) loops.pop_back();
      wanted /= taken;
    }
  }
  return result;
}

std::optional<LazyTensor> LazyTensor::Times(const LazyTensor& other) const {
  if (scale_ || other.scale_ || source_.dtype() != kF32) return std::nullopt;
  LazyTensor result = *this;
  result.scale_ = other.source_;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    const Axis factors = Joined({&other.axes_[axis], 1});
    if (factors.size() > 1) return std::nullopt;
    int64_t stride = factors.empty() ? 0 : factors[0].stride;
    for (Loop& loop : llvm::reverse(result.axes_[axis])) {
      loop.scale_stride = stride;
      stride *= loop.extent;
    }
  }
  return result;
}

LazyTensor LazyTensor::Transposed(const Dims& permutation) const {
  LazyTensor result = *this;
  for (size_t axis = 0; axis < axes_.size(); ++axis) result.axes_[axis] = axes_[permutation[axis]];
  return result;
}

LazyTensor LazyTensor::Broadcast(const Dims& dims) const {
  LazyTensor result = *this;
  result.axes_.insert(result.axes_.begin(), dims.size() - axes_.size(), {});
  const Dims own = result.dims();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (own[axis] != dims[axis]) result.axes_[axis] = {{dims[axis]}};
  }
  return result;
}

LazyTensor LazyTensor::Corner(const Dims& dims) const {
  LazyTensor result = *this;
  for (size_t axis = 0; axis < dims.size(); ++axis) result.axes_[axis].front().extent = dims[axis];
  return result;
}

Tensor LazyTensor::Evaluate() const {
  const Dims sizes = dims();
  const Axis loops = Joined(axes_);
  const bool is_in_order = loops.empty() || (loops.size() == 1 && loops[0].stride == 1);
  if (!scale_ && is_in_order && ElementCount(sizes) == source_.size())
    return source_.Reshaped(sizes);
  Tensor result = Tensor::Uninitialized(source_.dtype(), sizes);
  if (result.size() > 0) ReadBlock(0, 0, result.mutable_bytes().data());
  return result;
}

void LazyTensor::ReadBlock(size_t leading_axes, int64_t number, std::byte* target) const {
  const Axis outer = Joined(std::span(axes_).first(leading_axes));
  int64_t offset = 0;
  int64_t scale_offset = 0;
  for (const Loop& loop : llvm::reverse(outer)) {
    offset += number % loop.extent * loop.stride;
    scale_offset += number % loop.extent * loop.scale_stride;
    number /= loop.extent;
  }
  Axis inner = Joined(std::span(axes_).subspan(leading_axes));
  if (inner.empty()) inner = {{1}};
  Read(inner, offset, scale_offset, target);
}

void LazyTensor::Read(std::span<const Loop> loops, int64_t offset, int64_t scale_offset,
                      std::byte*& target) const {
  const auto [extent, stride, scale_stride] = loops.front();
  const int64_t size = SizeOf(source_.dtype());
  const std::byte* source = source_.bytes().data() + (offset * size);
  if (loops.size() == 2 && loops[1].stride == 1 && !scale_) {
    GatherRuns(source, loops[1].extent * size, stride * size, extent, target);
    target += extent * loops[1].extent * size;
    return;
  }
  if (loops.size() > 1) {
    for (int64_t i = 0; i < extent; ++i)
      Read(loops.subspan(1), offset + (i * stride), scale_offset + (i * scale_stride), target);
    return;
  }
  if (stride == 1) {
    std::memcpy(target, source, extent * size);
  } else {
    GatherRuns(source, size, stride * size, extent, target);
  }
  if (scale_) {
    auto* const products = reinterpret_cast<float*>(target);
    const float* const factors =
        reinterpret_cast<const float*>(scale_->bytes().data()) + scale_offset;
    for (int64_t i = 0; i < extent; ++i) products[i] *= factors[i * scale_stride];
  }
  target += extent * size;
}

}  // namespace sluice::ir
