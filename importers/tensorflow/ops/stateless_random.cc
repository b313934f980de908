// Random ops whose seed is an input. They give TensorFlow's own values, from Philox 4x32-10 (Salmon
// et al., 2011). Its 32-bit words are held in u64, which has room for their products.

#include <array>
#include <numbers>

#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/categorical.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

using Words = std::array<Value, 4>;

constexpr uint64_t kWord = uint64_t{1} << 32U;
constexpr int32_t kPhilox = 1;
constexpr int32_t kAnyAlgorithm = 3;

Value Low(Value x) { return x & (kWord - 1); }
Value High(Value x) { return primitive::Div(x, x.node()->store->Constant(kWord)); }
Value Joined(Value low, Value high) { return low + (high * kWord); }
Value At(Value x, int64_t i) { return Slice(x, -1, {i, i + 1}); }
Value Alternate(Value x, int64_t first) { return Slice(x, -1, {.start = first, .step = 2}); }

// A key, and the halves of a 128-bit counter.
struct Stream {
  Value key;
  Value low;
  Value high;

  // The blocks that lie `steps` on from the counter.
  Words Blocks(Value steps) const {
    const Value first = low + steps;
    const Value second = high + Cast(first < low, kU64);
    Words x = {Low(first), High(first), Low(second), High(second)};
    for (uint64_t round = 0; round < 10; ++round) {
      const Value a = x[0] * uint64_t{0xD2511F53};
      const Value b = x[2] * uint64_t{0xCD9E8D57};
      x = {High(b) ^ x[1] ^ Low(key + (round * 0x9E3779B9)), Low(b),
           High(a) ^ x[3] ^ Low(High(key) + (round * 0xBB67AE85)), Low(a)};
    }
    return x;
  }

  // Along the last axis of `steps`, each block's words in turn.
  Value WordsAt(Value steps) const {
    const Words x = Blocks(Cast(steps, kU64));
    Dims sizes = SizesOf(steps);
    sizes.back() *= 4;
    return primitive::Reshape(Stack({x[0], x[1], x[2], x[3]}, -1), sizes);
  }

  // At least `count`.
  Value FirstWords(int64_t count) const {
    return WordsAt(primitive::Iota(*key.node()->store, (count + 3) / 4));
  }
};

Stream FromSeed(const Expansion& op, Value seed) {
  RequireDType(seed.type(), Accepts::kIntegers, "the seed");
  const Value halves = Cast(Cast(OfSizes(seed, {2}, "the seed"), kI64), kU64);
  const Value zero = Zeros(op, kU64, {1});
  const Stream scrambler = {op.Constant(uint64_t{0x02461E293EC8F720}), At(halves, 0),
                            At(halves, 1)};
  const Words mix = scrambler.Blocks(zero);
  return {Joined(mix[0], mix[1]), zero, Joined(mix[2], mix[3])};
}

// After its shape, an op has a seed, or in its second version a key, a counter and an algorithm.
Stream StreamOf(const Expansion& op) {
  if (!op.attributes.Has("Tshape")) return FromSeed(op, op[1]);
  const Value algorithm = OfRank(op[3], 0, "the algorithm");
  primitive::Assert(Equal(algorithm, kPhilox) | Equal(algorithm, kAnyAlgorithm),
                    "unsupported-attribute",
                    "Philox is the only random algorithm that is supported", {algorithm});
  const Value counter =
      OfSizes(Slice(OfRank(op[2], 1, "the counter"), 0, {0, 2}), {2}, "the counter");
  return {OfSizes(op[1], {1}, "the key"), At(counter, 0), At(counter, 1)};
}

int64_t WordsEach(DType dtype) { return SizeOf(dtype) == 8 ? 2 : 1; }

Value Shaped(Value elements, const Dims& sizes) {
  const Value flat = primitive::Reshape(elements, {ElementCount(SizesOf(elements))});
  return primitive::Reshape(Slice(flat, 0, {0, ElementCount(sizes)}), sizes);
}

// In [0, 1), from as many low bits as the type's fraction has.
Value Uniform(Value words, DType dtype) {
  const uint64_t steps = uint64_t{1} << static_cast<unsigned>(SignificandBits(dtype) - 1);
  const Value bits = dtype == kF64 ? Joined(Alternate(words, 1), Alternate(words, 0)) : words;
  return Cast(bits & (steps - 1), dtype) / steps;
}

// By Box and Muller, in at least f32.
Value Normal(Value words, DType dtype) {
  const Value noise = Uniform(words, std::max(dtype, kF32));
  const Value radius = Sqrt(-2 * Log(Maximum(Alternate(noise, 0), 1e-7)));
  const Value angle = Cast(Cast(Alternate(noise, 1), kF64) * (2 * std::numbers::pi), noise.dtype());
  return primitive::Reshape(Stack({radius * Sin(angle), radius * Cos(angle)}, -1), SizesOf(noise));
}

DType FloatType(const Expansion& op) {
  const DType dtype = op.Get<DType>("dtype");
  RequireDType({dtype}, Accepts::kFloats, "the result");
  return dtype;
}

template <Value (*kDraw)(Value, DType)>
Value ExpandFloats(const Expansion& op) {
  const DType dtype = FloatType(op);
  const Dims sizes = KnownSizes(op, 0);
  const Value words = StreamOf(op).FirstWords(ElementCount(sizes) * WordsEach(dtype));
  return Cast(Shaped(kDraw(words, dtype), sizes), dtype);
}

// Each group of results takes the first numbers that will do from a stretch of its own. Four blocks
// fall short less than once in 10^8 groups, which leaves a zero.
Value ExpandTruncated(const Expansion& op) {
  const DType dtype = FloatType(op);
  const Dims sizes = KnownSizes(op, 0);
  const int64_t group = 4 / WordsEach(dtype);
  const Value starts =
      primitive::Iota(op.store, (ElementCount(sizes) + group - 1) / group) * (64 * group);
  const Value steps = ExpandDims(starts, 1) + primitive::Iota(op.store, 4);
  const Value numbers = ExpandDims(Normal(StreamOf(op).WordsAt(steps), dtype), 1);
  const Value will_do = Abs(numbers) < 2;
  const Value is_taken =
      Equal(CumSum(Cast(will_do, kI64), 2), ExpandDims(primitive::Iota(op.store, group) + 1, 1));
  return Cast(Shaped(Sum(Where(will_do & is_taken, numbers, 0), 2), sizes), dtype);
}

Value Bits(const Expansion& op, DType dtype) {
  const Dims sizes = KnownSizes(op, 0);
  const Value words = StreamOf(op).FirstWords(ElementCount(sizes) * WordsEach(dtype));
  return Shaped(WordsEach(dtype) == 2 ? Joined(Alternate(words, 0), Alternate(words, 1)) : words,
                sizes);
}

Value ExpandFullIntegers(const Expansion& op) {
  const DType dtype = IndexType(op, "dtype");
  return Cast(Bits(op, dtype), dtype);
}

Value ExpandIntegers(const Expansion& op) {
  const DType dtype = IndexType(op, "dtype");
  const Value low = OfRank(op[op.inputs.size() - 2], 0, "the minimum");
  const Value high = OfRank(op.inputs.back(), 0, "the maximum");
  primitive::Assert(low < high, "invalid-argument", "the range to draw from is empty", {low, high});
  const auto wide = [](Value x) { return Cast(Cast(x, kI64), kU64); };
  return low + Cast(primitive::Rem(Bits(op, dtype), wide(high) - wide(low)), dtype);
}

Value ExpandMultinomial(const Expansion& op) {
  return SampleClasses(op, [&](const Dims& sizes) {
    return Shaped(Uniform(FromSeed(op, op[2]).FirstWords(2 * ElementCount(sizes)), kF64), sizes);
  });
}

Values ExpandKeyAndCounter(const Expansion& op) {
  const auto [key, low, high] = FromSeed(op, op[0]);
  return std::vector{key, Concat({low, high}, 0), op.Constant(kPhilox)};
}

constexpr const char* kSeeded = "T, Tseed -> dtype=f32";
constexpr const char* kKeyed = "Tshape, u64, u64, i32 -> dtype=f32";

const bool kRegistered = RegisterTensorFlowOps({
    {"StatelessRandomUniform", kSeeded, ExpandFloats<Uniform>},
    {"StatelessRandomUniformV2", kKeyed, ExpandFloats<Uniform>},
    {"StatelessRandomNormal", kSeeded, ExpandFloats<Normal>},
    {"StatelessRandomNormalV2", kKeyed, ExpandFloats<Normal>},
    {"StatelessTruncatedNormal", kSeeded, ExpandTruncated},
    {"StatelessTruncatedNormalV2", kKeyed, ExpandTruncated},
    {"StatelessRandomUniformInt", "T, Tseed, dtype, dtype -> dtype", ExpandIntegers},
    {"StatelessRandomUniformIntV2", "Tshape, u64, u64, i32, dtype, dtype -> dtype", ExpandIntegers},
    {"StatelessRandomUniformFullInt", "T, Tseed -> dtype=u64", ExpandFullIntegers},
    {"StatelessRandomUniformFullIntV2", "Tshape, u64, u64, i32 -> dtype=u64", ExpandFullIntegers},
    {"StatelessMultinomial", "T, i32, Tseed -> output_dtype=i64", ExpandMultinomial},
    {"StatelessRandomGetKeyCounter", "Tseed -> key:u64, counter:u64", ExpandKeyAndCounter},
    {"StatelessRandomGetKeyCounterAlg", "Tseed -> key:u64, counter:u64, alg:i32",
     ExpandKeyAndCounter},
    {"StatelessRandomGetAlg", "-> i32", [](const Expansion& op) { return op.Constant(kPhilox); }},
});

}  // namespace
}  // namespace sluice::tensorflow
