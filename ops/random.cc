#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "frontend/hidden_variables.h"
#include "frontend/node_store.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/autodiff/gradients.h"
#include "ops/mirroring.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/threefry.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<double> kFirstAttr("first");
constexpr Attr<double> kSecondAttr("second");
constexpr Attr<Tensor> kSeedAttr("seed");
constexpr Attr<bool> kMirroredAttr("mirrored", false);

// From a first guess that is right at both ends, these reach the precision of each type.
constexpr int kNewtonStepsForF32 = 3;
constexpr int kNewtonStepsForF64 = 5;

// The random bits of one run of a node, whose inputs are the model, the count of its runs, and
// perhaps the session's seed.
class Draw {
 public:
  explicit Draw(const Expansion& op) : op_(op) {}

  double first() const { return op_.Get(kFirstAttr); }
  double second() const { return op_.Get(kSecondAttr); }
  DType dtype() const { return op_[0].dtype(); }
  DType wide() const { return dtype() == kF64 ? kF64 : kF32; }

  Value Bits(int stream = 0) const {
    const Sizes sizes = SizesOf(op_[0]);
    Value seed = op_.Constant(Seed());
    if (op_.inputs.size() > 2) seed = primitive::RandomBits(seed, op_[2]);
    const Value key = primitive::RandomBits(seed, (op_[1] * 2) + stream);
    return primitive::Reshape(
        primitive::RandomBits(key, Cast(primitive::Iota(op_.store, ElementCount(sizes)), kU64)),
        sizes);
  }

  // In [0, 1), on a grid that `type` holds exactly.
  Value Unit(DType type, int stream = 0) const {
    const int bits = SignificandBits(type);
    const Value whole = Cast(Bits(stream), type == kF64 ? kI64 : kI32) & ((int64_t{1} << bits) - 1);
    return Cast(whole, wide()) * std::ldexp(1, -bits);
  }

  Value Scaled(Value standard) const { return Cast((standard * second()) + first(), dtype()); }

 private:
  // The chief draws what a single process would.
  Tensor Seed() const {
    const auto& seed = op_.Get(kSeedAttr);
    const int rank = op_.Get(kMirroredAttr) ? ThisReplica().rank : 0;
    return rank == 0 ? seed : Threefry(seed.item<uint64_t>(), rank);
  }

  const Expansion& op_;
};

Value Uniform(const Draw& draw) {
  const double range = draw.second() - draw.first();
  if (IsFloat(draw.dtype()))
    return Cast((draw.Unit(draw.dtype()) * range) + draw.first(), draw.dtype());
  const Tensor low = Tensor(draw.first()).Cast(draw.dtype());
  return Cast(draw.Bits() % Tensor(range).Cast(kU64), draw.dtype()) + low;
}

// By the Box-Muller transform.
Value Normal(const Draw& draw) {
  const Value radius = Sqrt(-2 * Log(1 - draw.Unit(draw.wide())));
  return draw.Scaled(radius * Cos(2 * std::numbers::pi * draw.Unit(draw.wide(), 1)));
}

// Inverts erf by Newton's method, which needs no rejection and so no loop.
Value Truncated(const Draw& draw) {
  const double edge = std::erf(std::numbers::sqrt2);
  const Value target = ((2 * draw.Unit(draw.wide())) - 1) * edge;
  const double slope = 1 / (2 * std::numbers::inv_sqrtpi);
  Value x =
      target * (slope + (((std::numbers::sqrt2 / edge) - slope) * Square(Square(target / edge))));
  for (int step = draw.wide() == kF64 ? kNewtonStepsForF64 : kNewtonStepsForF32; step > 0; --step) {
    x -= (Erf(x) - target) * Exp(x * x) * slope;
  }
  return draw.Scaled(Clip(x * std::numbers::sqrt2, -2, 2));
}

void CheckRange(const Inference& op) {
  RequireDType(op[0], Accepts::kNumbers);
  const double low = op.Get(kFirstAttr);
  const double high = op.Get(kSecondAttr);
  const auto holds = [&](double number) {
    return Tensor(number).Cast(op[0].dtype).Cast(kF64).item<double>() == number;
  };
  const bool is_valid = IsFloat(op[0].dtype) ? low <= high && std::isfinite(high - low)
                                             : low < high && holds(low) && holds(high - 1);
  if (!is_valid)
    Fail("invalid-argument", "cannot draw %s values from [%g, %g)", ToString(op[0].dtype), low,
         high);
}

void CheckDeviation(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats);
  const double deviation = op.Get(kSecondAttr);
  if (deviation < 0 || !std::isfinite(deviation))
    Fail("invalid-argument", "a deviation cannot be %g", deviation);
}

// A saved graph may hold anything here.
void CheckSeedAndCount(const Inference& op) {
  const TensorType word = {kU64, Dims{}};
  if (op[1] != word || op.inputs.back() != word || op.inputs.size() > 3 ||
      op.Get(kSeedAttr).type() != word)
    Fail("invalid-node", "its seed and its count of runs must be u64 scalars");
}

const OpDef& RegisterDistribution(const char* name, void (*check)(const Inference&),
                                  Value (*sample)(const Draw&)) {
  return RegisterComposite(
      name, {kSeedAttr, kFirstAttr, kSecondAttr, kMirroredAttr},
      [=](const Inference& op) {
        CheckSeedAndCount(op);
        check(op);
        return op[0];
      },
      [=](const Expansion& op) { return sample(Draw(op)); });
}

const OpDef& kUniform = RegisterDistribution("RandomUniform", CheckRange, Uniform);
const OpDef& kNormal = RegisterDistribution("RandomNormal", CheckDeviation, Normal);
const OpDef& kTruncated = RegisterDistribution("TruncatedNormal", CheckDeviation, Truncated);

Value Sample(const OpDef& op, const Like& like, double first, double second, RandomOptions options,
             Location location) {
  const Graph graph = Graph::Of(like.value());
  if (like.value().node() == nullptr) return {};
  const auto [graph_seed, stream] = NodeStore::Of(graph).NextRandomStream();
  const Variable runs = AddRandomState(NodeStore::Of(graph), location);
  const Value run = internal::AssignInOrder(
      runs, Add(internal::ReadInOrder(runs, location), 1, location), location);
  const Tensor seed = options.seed.value_or(Threefry(graph_seed, stream));
  Attributes attributes = {{kSeedAttr, seed}, {kFirstAttr, first}, {kSecondAttr, second}};
  if (IsMirrored(graph)) attributes.Set(kMirroredAttr, true);
  std::vector<Operand> inputs = {StopGradient(like.value(), location), run};
  if (options.per_session)
    inputs.emplace_back(SessionSeed(NodeStore::Of(graph), location).at_start());
  return Apply(op, inputs, attributes, location);
}

}  // namespace

Like::Like(Graph graph, DType dtype, const Dims& dims, Location location)
    : value_(BroadcastTo(Cast(graph.Constant(0, location), dtype, location), dims, location)) {}

Value RandomUniform(const Like& like, double low, double high, RandomOptions options,
                    Location location) {
  return Sample(kUniform, like, low, high, options, location);
}

Value RandomNormal(const Like& like, double mean, double deviation, RandomOptions options,
                   Location location) {
  return Sample(kNormal, like, mean, deviation, options, location);
}

Value TruncatedNormal(const Like& like, double mean, double deviation, RandomOptions options,
                      Location location) {
  return Sample(kTruncated, like, mean, deviation, options, location);
}

}  // namespace sluice
