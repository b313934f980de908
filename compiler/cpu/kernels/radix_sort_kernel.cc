// A stable sort of long rows, a byte at a time from the lowest. An entry has 32 bits of its key
// above its position, so a key of 64 bits takes two rounds.

#include "compiler/codegen/memory.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cpu {
namespace {

namespace arith = mlir::arith;
using mlir::Value;

constexpr int64_t kDigits = 256;
constexpr int64_t kPasses = 4;
constexpr int64_t kLowHalf = 0xffffffff;

class RadixSorter {
 public:
  RadixSorter(ElementEmitter& elements, ir::RadixSortOp op, const Index& row)
      : elements_(elements), op_(op), row_(row) {}

  void Emit() {
    k_.For(count_, [&](const Index& i) { Put(0, i, k_.Evaluate(i)); });
    for (int64_t word = 0; word < (SizeOf(dtype_) == 8 ? 2 : 1); ++word) {
      CountDigits(word);
      for (int64_t pass = 0; pass < kPasses; ++pass) Distribute(pass);
    }
    k_.For(count_, [&](const Index& i) { Put(0, i, And(Get(0, i), kLowHalf)); });
  }

 private:
  // Gives each entry that word of its key. The counts become where each digit's entries start.
  void CountDigits(int64_t word) {
    k_.For(kPasses * kDigits, [&](const Index& i) { Store(k_, starts_, kI64, i, k_.Evaluate(0)); });
    k_.For(count_, [&](const Index& i) {
      const Value position = And(Get(0, i), kLowHalf);
      const Value key = ShiftDown(KeyAt(k_.Bind(position, 0, count_ - 1)), 32 * word);
      const Value entry =
          arith::OrIOp::create(k_, arith::ShLIOp::create(k_, key, k_.Evaluate(32)), position);
      Put(0, i, entry);
      for (int64_t pass = 0; pass < kPasses; ++pass) Advance(pass, entry);
    });
    k_.For(kPasses, [&](const Index& pass) {
      k_.For(kDigits, {k_.Evaluate(0)},
             [&](const Index& digit, const KernelBuilder::Values& start) {
               const Value count = Load(k_, starts_, kI64, (pass * kDigits) + digit);
               Store(k_, starts_, kI64, (pass * kDigits) + digit, start[0]);
               return KernelBuilder::Values{arith::AddIOp::create(k_, start[0], count)};
             });
    });
  }

  void Distribute(int64_t pass) {
    k_.For(count_, [&](const Index& i) {
      const Value entry = Get(pass % 2, i);
      Put((pass + 1) % 2, k_.Bind(Advance(pass, entry), 0, count_ - 1), entry);
    });
  }

  // Adds one to the counter of the entry's digit, and gives what that was.
  Value Advance(int64_t pass, Value entry) {
    const Index counter =
        k_.Bind(And(ShiftDown(entry, 32 + (8 * pass)), kDigits - 1), 0, kDigits - 1) +
        (pass * kDigits);
    const Value before = Load(k_, starts_, kI64, counter);
    Store(k_, starts_, kI64, counter, arith::AddIOp::create(k_, before, k_.Evaluate(1)));
    return before;
  }

  // Bits that are in the order of the elements, as unsigned numbers. NaNs are equal, and greatest.
  Value KeyAt(const Index& position) {
    const Value x = elements_.Emit(op_.getInput(), {row_, position});
    const bool is_wide = SizeOf(dtype_) == 8;
    const Value sign_bit = k_.Constant(is_wide ? INT64_MIN : int64_t{1} << 31);
    Value key;
    if (IsFloat(dtype_)) {
      const DType real = is_wide ? kF64 : kF32;
      const DType whole = is_wide ? kI64 : kI32;
      // Adding zero makes the two zeros one.
      const Value number = Combined(k_, Combine::kAdd, real, Convert(k_, x, dtype_, real),
                                    k_.Constant(Tensor::Zeros(real, {})));
      const Value bits =
          Convert(k_, arith::BitcastOp::create(k_, k_.TypeOf(whole), number), whole, kI64);
      const Value flips =
          arith::OrIOp::create(k_, arith::ShRSIOp::create(k_, bits, k_.Evaluate(63)), sign_bit);
      key = Select(k_, IsEqual(k_, real, number, number), arith::XOrIOp::create(k_, bits, flips),
                   k_.Constant(int64_t{-1}));
    } else {
      key = Convert(k_, x, dtype_, kI64);
      if (IsSignedInteger(dtype_)) key = arith::XOrIOp::create(k_, key, sign_bit);
    }
    return op_.getDescending() ? arith::XOrIOp::create(k_, key, k_.Constant(int64_t{-1})) : key;
  }

  Value Get(int64_t half, const Index& i) {
    return elements_.LoadResult((((row_ * 2) + half) * count_) + i);
  }
  void Put(int64_t half, const Index& i, Value entry) {
    elements_.StoreResult((((row_ * 2) + half) * count_) + i, entry);
  }
  Value And(Value x, int64_t mask) { return arith::AndIOp::create(k_, x, k_.Constant(mask)); }
  Value ShiftDown(Value x, int64_t bits) {
    return arith::ShRUIOp::create(k_, x, k_.Constant(bits));
  }

  ElementEmitter& elements_;
  KernelBuilder& k_ = elements_.builder();
  ir::RadixSortOp op_;
  const Index& row_;
  DType dtype_ = ir::DTypeOf(op_.getInput());
  Size count_ = ir::SizeAt(op_.getInput(), 1);
  Value starts_ = k_.Scratch(kI64, kPasses* kDigits);
};

KernelWork EmitRadixSortKernel(ElementEmitter& elements, ir::RadixSortOp op) {
  constexpr int64_t kWorkPerElement =
      256;  // It is all scalar, so this counts as many lanes' worth.
  const Size rows = ir::SizeAt(op, 0);
  elements.builder().ForTasks(rows,
                              [&](const Index& row) { RadixSorter(elements, op, row).Emit(); });
  return {.kind = "sort", .tasks = rows, .flops = kWorkPerElement * ir::TotalSize(op.getInput())};
}

const bool kRegistered = RegisterKernels(EmitRadixSortKernel);

}  // namespace

}  // namespace sluice::cpu
