#include "tests/compiler/random/random_program.h"

#include <random>

namespace sluice::testing {
namespace {

class ProgramGenerator : public RandomProgram {
 public:
  ProgramGenerator(uint64_t seed, const std::set<uint64_t>& left_out)
      : random_(seed), left_out_(left_out) {
    for (int i = 0; i < 2; ++i) {
      pool_.push_back(graph.Placeholder("x", kF64, Dims{size_, size_}));
      feeds.push_back({pool_.back(), AnyMatrix()});
    }
    for (int i = 0; i < 3; ++i) variables.push_back(graph.Variable("v", AnyMatrix()));
    AddSteps(3 + Below(8), /*depth=*/0);
    fetches = {pool_.back(), Any(), Any()};
    if (Below(2) == 0) {
      const Value loss = Sum(pool_.back() * Any() * (pool_[0] + variables[0]));
      for (const Value gradient : Gradients(loss, {pool_[0], variables[0]}))
        fetches.emplace_back(gradient);
    }
    for (const Effect& write : writes_) targets.emplace_back(write);
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  Tensor AnyMatrix() {
    Tensor tensor = Tensor::Zeros(kF64, {size_, size_});
    for (double& element : tensor.mutable_data<double>()) element = (Below(20011) / 10005.0) - 1;
    return tensor;
  }

  Value Any() {
    if (Below(5) == 0) return variables[Below(3)];
    return pool_[pool_.size() - 1 -
                 Below(std::min(static_cast<int>(pool_.size()), Below(2) == 0 ? 3 : 99))];
  }

  // Operands are drawn first, as the order of evaluation within an expression is open.
  Value Compute() {
    const Value a = Any();
    const Value b = Any();
    const Value c = Any();
    const Tensor rows = Tensor::Vector<int>({Below(static_cast<int>(size_)), 0});
    switch (Below(12)) {
      case 0:
        return (a + b) * 0.5;
      case 1:
        return Tanh((a * b) + c);
      case 2:
        return SwapAxes(a);
      case 3:
        return (c * 0.5) + (MatMul(a, b) * (0.5 / static_cast<double>(size_)));
      case 4:
        return Scatter(a, rows, Gather(b, rows) * 0.1, Combine::kAdd);
      case 5:
        return (a - Mean(b, Below(2), kKeepDims)) * 0.5;
      case 6:
        return Reverse(a, Below(2)) * b;
      case 7:
        return a * RandomUniform(a);
      case 8:
        return Softmax(a + b, Below(2));
      case 9:  // Wherever it is, inside a region too.
        return Gradient(Sum(Tanh(a * b) * c), a) * 0.125;
      case 10:
        return After({Print("above", {Sum(Cast(b > 0.0123, kI32))})}, a);
      default:
        return After({Assert(IsFinite(b), "not finite")}, a);
    }
  }

  // Values made in a region are forgotten when it ends, and so are its writes.
  std::vector<Value> Region(const std::vector<Value>& arguments, int results, int depth) {
    const std::vector<Value> outer_pool = pool_;
    const std::vector<Effect> outer_writes = std::exchange(writes_, {});
    pool_.insert(pool_.end(), arguments.begin(), arguments.end());
    AddSteps(Below(4), depth + 1);
    std::vector<Value> values(results);
    for (Value& value : values) value = Any();
    pool_ = outer_pool;
    writes_ = outer_writes;
    return values;
  }

  std::vector<Value> Nest(int depth) {
    const Value a = Any();
    const Value b = Any();
    if (Below(3) == 0) {
      const auto branch = [&] { return Region({}, 2, depth); };
      if (Below(3) > 0) return Cond(Sum(a) > 0.0123, branch, branch);
      return Switch(Cast(Sum(a) * 1.0123, kI32), {branch, branch, branch});
    }
    if (Below(3) == 0) {
      const Scanned scanned =
          Scan({a}, {b}, [&](const std::vector<Value>& state, const std::vector<Value>& rows) {
            const std::vector<Value> next = Region({state[0], state[0] * rows[0]}, 2, depth);
            return ScanStep{{next[0]}, {Mean(next[1], 0)}};
          });
      return {scanned.state[0], scanned.outputs[0]};
    }
    const int trips = Below(4);
    const double ceiling = Below(2) == 0 ? 0.0123 : 1e9;  // Data may end it sooner.
    const auto [count, x, y] = While(
        {0, a, b}, [&](Value i, Value p, Value) { return (i < trips) & (Mean(p) < ceiling); },
        [&](Value i, Value p, Value q) {
          const std::vector<Value> next = Region({p, q}, 2, depth);
          return std::tuple{i + 1, next[0], next[1]};
        });
    return {x, y};
  }

  Value Write() {
    const Variable& variable = variables[Below(3)];
    const Value value = Compute();
    const Tensor rows = Tensor::Vector<int>({Below(static_cast<int>(size_)), 0});
    switch (Below(4)) {
      case 0:
        return AssignSub(variable, value * 0.125);
      case 1:
        return AssignRows(variable, rows, Gather(value, rows) * 0.125, Combine::kAdd);
      default:
        return Assign(variable, value);
    }
  }

  // Each step draws from a stream of its own, so that the others are the same without it.
  void AddSteps(int count, int depth) {
    for (int step = 0; step < count; ++step) {
      const uint64_t seed = random_();
      const std::mt19937_64 outer = std::exchange(random_, std::mt19937_64(seed));
      const int kind = Below(8);
      const bool nests = kind > 0 && kind <= 2 && depth < 2;
      std::vector<Value> results(nests ? 2 : 1, pool_.back());
      if (!left_out_.contains(seed)) {
        steps.push_back(seed);
        if (kind > 2) {
          results = {Compute()};
        } else {
          const ControlDependencies after(writes_);
          results = nests ? Nest(depth) : std::vector{Write()};
          writes_ = {results[0]};
        }
      }
      pool_.insert(pool_.end(), results.begin(), results.end());
      random_ = outer;
    }
  }

  std::mt19937_64 random_;
  const std::set<uint64_t>& left_out_;
  int64_t size_ = std::array{1, 2, 3, 7, 13}[Below(5)];
  std::vector<Value> pool_;
  std::vector<Effect> writes_;  // What the next write has to come after.
};

}  // namespace

RandomProgram MakeRandomProgram(uint64_t seed, const std::set<uint64_t>& left_out) {
  ProgramGenerator generator(seed, left_out);
  return std::move(static_cast<RandomProgram&>(generator));
}

RandomProgram ShrunkProgram(uint64_t seed, const std::function<bool(const RandomProgram&)>& fails) {
  std::set<uint64_t> left_out;
  RandomProgram smallest = MakeRandomProgram(seed);
  for (size_t next = 0; next < smallest.steps.size();) {
    std::set<uint64_t> more = left_out;
    more.insert(smallest.steps[next++]);
    RandomProgram candidate = MakeRandomProgram(seed, more);
    if (!fails(candidate)) continue;
    smallest = std::move(candidate);
    left_out = std::move(more);
    next = 0;
  }
  return smallest;
}

}  // namespace sluice::testing
