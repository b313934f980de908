#include "compiler/cuda/kernels/tiles.h"

#include "absl/strings/str_format.h"
#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/memory.h"

namespace sluice::cuda {
namespace {

void AddUnlessSure(codegen::Guards& guards, const codegen::Guard& guard) {
  if (!guard.AlwaysHolds()) guards.push_back(guard);
}

}  // namespace

DType Arithmetic::accumulator() const { return codegen::AccumulatorType(dtype); }

mlir::Value SharedTile::Load(KernelBuilder& k, DType dtype, int lanes) const {
  return codegen::Load(k, memory, dtype, (start / SizeOf(dtype)) + k.indices().Lane(lanes));
}

void SharedTile::Store(KernelBuilder& k, DType dtype, mlir::Value value) const {
  codegen::Store(k, memory, dtype,
                 (start / SizeOf(dtype)) + k.indices().Lane(KernelBuilder::LanesOf(value)), value);
}

// The tensor cores would cut off the other bits, which is twice the error and biased.
mlir::Value AsOperand(KernelBuilder& k, const Arithmetic& arithmetic, mlir::Value x) {
  if (!arithmetic.is_tf32) return x;
  return k.Instruction("cvt.rna.tf32.f32 $0, $1;", k.TypeOf(kF32), x)[0];
}

TileLoader::TileLoader(ElementEmitter& elements, mlir::Value tensor, const Arithmetic& arithmetic,
                       int64_t rows, int64_t depth)
    : elements_(elements),
      k_(elements.builder()),
      tensor_(tensor),
      arithmetic_(arithmetic),
      rows_(rows),
      lanes_(kMaxAccessBytes / SizeOf(arithmetic.dtype)),
      vectors_(depth / lanes_) {
  const Size length = ir::SizeAt(tensor, 2);
  const codegen::LoopPlan plan =
      codegen::PlanLoops(k_.indices(), tensor, ir::TotalSize(tensor) / length);
  is_contiguous_ = plan.is_contiguous || !plan.contiguous_loop;
  if (plan.is_contiguous)
    width_ = static_cast<int>(CommonFactor(CommonFactor(lanes_, length), plan.extents.back()));
}

// Neighbouring threads read neighbouring memory.
std::pair<Index, Index> TileLoader::PlaceOf(const Index& vector) const {
  if (is_contiguous_) return {vector / vectors_, vector % vectors_ * lanes_};
  return {vector % rows_, vector / rows_ * lanes_};
}

Values TileLoader::Fetch(const Index& batch, const Index& first_row, const Index& first_term) {
  Values fetched;
  for (int64_t first = 0; first < rows_ * vectors_; first += k_.threads()) {
    const auto [row, term] = PlaceOf((k_.thread() + first) % (rows_ * vectors_));
    Values terms;
    for (int lane = 0; lane < lanes_; lane += width_) {
      const Index start = first_term + term + lane;
      codegen::Guards in_depth;
      AddUnlessSure(in_depth, {start, ir::SizeAt(tensor_, 2)});
      codegen::Read read = {
          tensor_, {batch, first_row + row, start + k_.indices().Lane(width_)}, in_depth};
      AddUnlessSure(read.guards, {first_row + row, ir::SizeAt(tensor_, 1)});
      mlir::Value piece = k_.Splat(elements_.Emit(read), width_);
      if (!in_depth.empty())
        piece =
            Select(k_, k_.Hold(in_depth), piece, k_.Constant(Tensor::Zeros(arithmetic_.dtype, {})));
      if (width_ == lanes_)
        fetched.push_back(piece);
      else
        llvm::append_range(terms, k_.Split(piece));
    }
    if (!terms.empty()) fetched.push_back(k_.Join(terms));
  }
  return fetched;
}

void TileLoader::Put(const SharedTile& tile, const Values& fetched) {
  for (int64_t i = 0; i < std::ssize(fetched); ++i) {
    mlir::Value terms = fetched[i];
    if (arithmetic_.is_tf32) {
      terms = k_.Join(llvm::map_to_vector(
          k_.Split(terms), [&](mlir::Value term) { return AsOperand(k_, arithmetic_, term); }));
    }
    k_.IfWithin(k_.thread() + (i * k_.threads()), rows_ * vectors_, [&](const Index& vector) {
      const auto [row, term] = PlaceOf(vector);
      tile.From(row, term * SizeOf(arithmetic_.dtype)).Store(k_, arithmetic_.dtype, terms);
    });
  }
}

WarpProduct::WarpProduct(KernelBuilder& k, const Arithmetic& arithmetic, int64_t rows,
                         int64_t columns)
    : k_(k), arithmetic_(arithmetic), own_rows_(rows / 8), own_columns_(columns / 4) {
  const Index lane = k.thread() % kWarpSize;
  row_ = lane / 4;
  pair_ = lane % 4;
  if (arithmetic.has_tensor_cores()) return;
  // Shared memory serves a warp twice as fast if threads that differ in one of their two lowest
  // bits read the same vector. So one of those bits picks the row, and the other the column.
  row_ = (lane / 2 % 2) + (lane / 8 * 2);
  pair_ = (lane % 2) + (lane / 4 % 2 * 2);
}

Values WarpProduct::Zeros() const {
  return Values(own_rows_ * own_columns_,
                k_.Constant(Tensor::Zeros(arithmetic_.accumulator(), {})));
}

Values WarpProduct::Add(Values sums, const SharedTile& lhs, const SharedTile& rhs,
                        int64_t depth) const {
  const int64_t bytes = depth * SizeOf(arithmetic_.dtype);
  if (!arithmetic_.has_tensor_cores()) {
    for (int64_t done = 0; done < bytes; done += kMaxAccessBytes)
      AddOneByOne(sums, lhs.From(0, done), rhs.From(0, done));
    return sums;
  }
  // It does not matter which terms a thread brings, if they are the same for both operands. So each
  // of the four that share a row takes a quarter of a line, in whole vectors.
  for (int64_t line = 0; line < bytes; line += 128) {
    const int64_t quarter = std::min<int64_t>(bytes - line, 128) / 4;
    for (int64_t done = 0; done < quarter; done += kMaxAccessBytes) {
      const Index own = (pair_ * quarter) + line + done;
      AddOnTensorCores(sums, lhs.From(0, own), rhs.From(0, own));
    }
  }
  return sums;
}

void WarpProduct::AddOnTensorCores(Values& sums, const SharedTile& lhs,
                                   const SharedTile& rhs) const {
  const std::string type = arithmetic_.is_tf32 ? "tf32" : ToString(arithmetic_.dtype);
  const std::string text = absl::StrFormat(
      "mma.sync.aligned.m16n8k%d.row.col.f32.%s.%s.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, "
      "{$8, $9}, {$10, $11, $12, $13};",
      arithmetic_.is_tf32 ? 8 : 16, type, type);
  const auto words = [&](const SharedTile& tile, int64_t count) {
    return llvm::map_to_vector(
        llvm::seq(count), [&](int64_t i) { return k_.Split(tile.From(Row(i)).Load(k_, kI32, 4)); });
  };
  const auto a = words(lhs, own_rows_);
  const auto b = words(rhs, own_columns_ / 2);
  const llvm::SmallVector<mlir::Type> types(4, k_.TypeOf(kF32));
  for (const int w : {0, 2}) {
    for (int64_t i = 0; i < own_rows_; i += 2) {
      for (int64_t j = 0; j < std::ssize(b); ++j) {
        mlir::Value* top = &sums[(i * own_columns_) + (2 * j)];
        mlir::Value* bottom = top + own_columns_;
        const Values next =
            k_.Instruction(text, types,
                           {a[i][w], a[i + 1][w], a[i][w + 1], a[i + 1][w + 1], b[j][w],
                            b[j][w + 1], top[0], top[1], bottom[0], bottom[1]},
                           /*is_warp_wide=*/true);
        std::copy_n(next.begin(), 2, top);
        std::copy_n(next.begin() + 2, 2, bottom);
      }
    }
  }
}

void WarpProduct::AddOneByOne(Values& sums, const SharedTile& lhs, const SharedTile& rhs) const {
  const DType dtype = arithmetic_.dtype;
  const int lanes = kMaxAccessBytes / SizeOf(dtype);
  const auto a = llvm::map_to_vector(llvm::seq(own_rows_), [&](int64_t i) {
    return k_.Split(lhs.From(Row(i)).Load(k_, dtype, lanes));
  });
  for (int64_t j = 0; j < own_columns_; ++j) {
    const Values b = k_.Split(rhs.From(Column(j)).Load(k_, dtype, lanes));
    for (int term = 0; term < lanes; ++term) {
      for (int64_t i = 0; i < own_rows_; ++i) {
        mlir::Value& sum = sums[(i * own_columns_) + j];
        sum = MultiplyAdd(k_, dtype, a[i][term], b[term], sum);
      }
    }
  }
}

void WarpProduct::Store(const Values& sums, DType dtype, const SharedTile& tile) const {
  for (int64_t i = 0; i < own_rows_; ++i) {
    for (int64_t j = 0; j < own_columns_; j += 2) {
      const mlir::Value pair = k_.Join(llvm::ArrayRef(sums).slice((i * own_columns_) + j, 2));
      tile.From(Row(i), Column(j) * SizeOf(dtype))
          .Store(k_, dtype, Convert(k_, pair, arithmetic_.accumulator(), dtype));
    }
  }
}

void ResultTile::Finish(ElementEmitter& elements,
                        llvm::function_ref<Index(const Index&)> offset_of) const {
  KernelBuilder& k = elements.builder();
  const auto width = static_cast<int>(CommonFactor(kMaxAccessBytes / SizeOf(dtype), limits[1]));
  const int64_t vectors = extents[1] / width;  // In a row.
  const auto finish = [&](const Index& vector) {
    k.IfWithin(first[0] + (vector / vectors), limits[0], [&](const Index& row) {
      k.IfWithin((first[1] / width) + (vector % vectors), limits[1] / width,
                 [&](const Index& column) {
                   mlir::Value total;
                   for (int64_t slice = 0; slice < slices; ++slice) {
                     const mlir::Value part = sums.From((vector / vectors) + (slice * extents[0]),
                                                        vector % vectors * (width * SizeOf(dtype)))
                                                  .Load(k, dtype, width);
                     total = total ? Combined(k, Combine::kAdd, dtype, total, part) : part;
                   }
                   elements.EmitEpilogue(
                       offset_of(row) + (column * width) + k.indices().Lane(width), total);
                 });
    });
  };
  k.For(llvm::divideCeilSigned(extents[0] * vectors, k.threads()), [&](const Index& step) {
    k.IfWithin((step * k.threads()) + k.thread(), extents[0] * vectors, finish);
  });
}

}  // namespace sluice::cuda
