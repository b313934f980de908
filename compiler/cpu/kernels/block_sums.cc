// Products with weights that are quantised in blocks. A run of the depth, which lies within one
// block, is summed by its codes, and then scaled.

#include "compiler/cpu/kernels/block_sums.h"

#include "compiler/codegen/blocked_sum.h"
#include "compiler/cpu/kernels/dot_product.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/kernels/tiling.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

namespace arith = mlir::arith;
using ir::kBytesPerWord;
using mlir::Value;

constexpr int64_t kBytesAhead = 2048;

class BlockSums {
 public:
  BlockSums(ElementEmitter& elements, ir::BlockMatMulOp op, std::span<const Index> rows,
            Index panel, int64_t vectors)
      : elements_(elements), op_(op), rows_(rows), panel_(std::move(panel)), vectors_(vectors) {}

  Values Emit() {
    const auto step = [&](const Position& run, const Values& totals) {
      Prefetch(run[0]);
      return ir::DTypeOf(op_.getLhs()) == kF32 ? AddFloats(run[0], totals)
                                               : AddBytes(run[0], totals);
    };
    return codegen::BlockedSum{kF32, kProductsPerBlock, step}.Emit(k_, {words_ / words_per_run_},
                                                                   Zeros(kF32));
  }

 private:
  Values AddFloats(const Index& run, Values totals) {
    const DType words = ir::DTypeOf(op_.getPanels()) == kI8 ? kI32 : kU32;
    const Values zero_points = OfBlock(op_.getZeroPoints(), run);
    const Values sums = k_.For(words_per_run_, Zeros(kF32), [&](const Index& word, Values partial) {
      const Values codes = Codes(run, word);
      for (int i = 0; i < codes_per_word_; ++i) {
        Values weights;
        for (int64_t v = 0; v < vectors_; ++v) {
          const Value code =
              Convert(k_, BitField(k_, codes[v], words, i * bits_, bits_), kI32, kF32);
          weights.push_back(arith::SubFOp::create(k_, code, zero_points[v]));
        }
        const Index depth = (run * run_) + (word * codes_per_word_) + i;
        ForSums([&](const Index& row, int64_t v, int64_t at) {
          partial[at] = MultiplyAdd(k_, kF32, elements_.Emit(op_.getLhs(), {0, row, depth}),
                                    weights[v], partial[at]);
        });
      }
      return partial;
    });
    const Values scales = OfBlock(op_.getScales(), run);
    ForSums([&](const Index&, int64_t v, int64_t at) {
      totals[at] = MultiplyAdd(k_, kF32, sums[at], scales[v], totals[at]);
    });
    return totals;
  }

  Values AddBytes(const Index& run, Values totals) {
    const auto word_of = [&](const Index& row, int64_t byte) {
      const Index start = (run * (run_ + ir::QuantizeRunsOp::kTrailerBytes)) + byte;
      return dot_.Words(
          elements_.Emit(op_.getLhs(), {0, row, start + k_.indices().Lane(kBytesPerWord)}));
    };
    const auto float_of = [&](const Index& row, int64_t byte) -> Value {
      return arith::BitcastOp::create(k_, k_.TypeOf(kF32, lanes_), word_of(row, byte));
    };
    const Value low_bits = k_.Constant(0x0101'0101U * ((1U << bits_) - 1), lanes_);
    Values sums = Zeros(kI32);
    int64_t byte = 0;
    for (int64_t word = 0; word < words_per_run_; ++word) {
      const Values codes = Codes(run, word);
      for (int shift = 0; shift < 8; shift += bits_, byte += kBytesPerWord) {
        const Values bytes = llvm::map_to_vector(codes, [&](Value each) -> Value {
          return arith::AndIOp::create(k_, BitField(k_, each, kU32, shift, 32 - shift), low_bits);
        });
        ForSums([&](const Index& row, int64_t v, int64_t at) {
          sums[at] = dot_.Add(sums[at], bytes[v], word_of(row, byte));
        });
      }
    }
    const Values zero_points = OfBlock(op_.getZeroPoints(), run);
    const Values scales = OfBlock(op_.getScales(), run);
    ForSums([&](const Index& row, int64_t v, int64_t at) {
      const Value centred =
          MultiplyAdd(k_, kF32, zero_points[v], float_of(row, run_ + kBytesPerWord),
                      Convert(k_, dot_.Finish(sums[at]), kI32, kF32));
      totals[at] = MultiplyAdd(k_, kF32, centred,
                               Combined(k_, Combine::kMul, kF32, scales[v], float_of(row, run_)),
                               totals[at]);
    });
    return totals;
  }

  void ForSums(llvm::function_ref<void(const Index& row, int64_t vector, int64_t at)> body) const {
    for (int64_t at = 0; at < std::ssize(rows_) * vectors_; ++at)
      body(rows_[at / vectors_], at % vectors_, at);
  }

  Values Codes(const Index& run, const Index& word) {
    const int bytes = k_.target().vector_bytes;
    return llvm::map_to_vector(llvm::seq(vectors_), [&](int64_t v) {
      return dot_.Words(elements_.Emit(op_.getPanels(), {0, panel_, (run * words_per_run_) + word,
                                                         (v * bytes) + k_.indices().Lane(bytes)}));
    });
  }

  // The scales or the zero points of the block that a run is in.
  Values OfBlock(Value parameters, const Index& run) {
    const Index block = run / (words_ / words_per_run_ / ir::SizeAt(parameters, 2));
    return llvm::map_to_vector(llvm::seq(vectors_), [&](int64_t v) {
      const Value stored =
          elements_.Emit(parameters, {0, panel_, block, (v * lanes_) + k_.indices().Lane(lanes_)});
      return k_.Splat(Convert(k_, stored, ir::DTypeOf(parameters), kF32), lanes_);
    });
  }

  // One row leaves the kernel nothing to do while it waits for memory.
  void Prefetch(const Index& run) {
    const auto panels = mlir::dyn_cast<mlir::BlockArgument>(op_.getPanels());
    if (!panels || rows_.size() > 1) return;
    const int64_t width = ir::SizeAt(panels, 3);
    const Index start = ((panel_ * words_) + (run * words_per_run_)) * width;
    for (int64_t byte = 0; byte < words_per_run_ * width; byte += kCacheLine)
      cpu::Prefetch(k_, panels.getArgNumber(), kU8, start, kBytesAhead + byte);
  }

  Values Zeros(DType dtype) {
    return Values(rows_.size() * vectors_, k_.Constant(Tensor::Zeros(dtype, {}), lanes_));
  }

  ElementEmitter& elements_;
  ir::BlockMatMulOp op_;
  std::span<const Index> rows_;
  Index panel_;
  int64_t vectors_;
  KernelBuilder& k_ = elements_.builder();
  int lanes_ = k_.target().Lanes(kF32);
  int bits_ = static_cast<int>(op_.getBits());
  int codes_per_word_ = 32 / bits_;
  int64_t run_ = static_cast<int64_t>(op_.getRun());
  int64_t words_ = ir::SizeAt(op_.getPanels(), 2);
  int64_t words_per_run_ = run_ / codes_per_word_;
  DotProduct dot_{k_, /*is_short=*/bits_ < 8};
};

}  // namespace

Values EmitBlockSums(ElementEmitter& elements, ir::BlockMatMulOp op, std::span<const Index> rows,
                     const Index& panel, int64_t vectors) {
  return BlockSums(elements, op, rows, panel, vectors).Emit();
}

namespace {

KernelWork EmitQuantizeRunsKernel(ElementEmitter& elements, ir::QuantizeRunsOp op) {
  KernelBuilder& k = elements.builder();
  const Sizes sizes = ir::SizesOf(op);
  const auto length = static_cast<int>(ir::SizeAt(op.getInput(), 2));
  const int64_t per_byte = 8 / static_cast<int64_t>(op.getBits());
  llvm::SmallVector<int64_t> order;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t within = i % (per_byte * kBytesPerWord);
    order.push_back(i - within + (within % kBytesPerWord * per_byte) + (within / kBytesPerWord));
  }
  const auto across_lanes = [&](mlir::vector::CombiningKind kind, Value lanes) -> Value {
    return mlir::vector::ReductionOp::create(k, kind, lanes);
  };

  k.ForTasks(sizes[0], [&](const Index& row) {
    k.For(sizes[1], [&](const Index& run) {
      const Index lane = k.indices().Lane(length);
      const Value x = k.Splat(elements.Emit(op.getInput(), {row, run, lane}), length);
      // Magnitudes have the order of their bits, in which NaN is the largest.
      const Value bits =
          arith::BitcastOp::create(k, k.TypeOf(kU32, length), mlir::math::AbsFOp::create(k, x));
      const Value largest = arith::BitcastOp::create(
          k, k.TypeOf(kF32), across_lanes(mlir::vector::CombiningKind::MAXUI, bits));
      const Value most = k.Constant(127.0F);
      const Value scaled =
          Combined(k, Combine::kMul, kF32, x, arith::DivFOp::create(k, most, largest));
      const Value rounded = Convert(k, mlir::math::RoundEvenOp::create(k, scaled), kF32, kI8);
      const Value sum =
          across_lanes(mlir::vector::CombiningKind::ADD, Convert(k, rounded, kI8, kI32));

      const Index start = ((row * sizes[1]) + run) * sizes[2];
      elements.StoreResult(start + lane,
                           mlir::vector::ShuffleOp::create(k, rounded, rounded, order));
      const auto store = [&](int64_t byte, Value number) {
        elements.StoreResult(
            start + byte + k.indices().Lane(kBytesPerWord),
            mlir::LLVM::BitcastOp::create(k, k.TypeOf(kU8, kBytesPerWord), number));
      };
      store(length, arith::DivFOp::create(k, largest, most));
      store(length + kBytesPerWord, arith::NegFOp::create(k, Convert(k, sum, kI32, kF32)));
    });
  });
  return {.kind = "quantize", .tasks = sizes[0], .flops = 8 * ir::TotalSize(op)};
}

const bool kRegistered = RegisterKernels(EmitQuantizeRunsKernel);

}  // namespace

}  // namespace sluice::cpu
