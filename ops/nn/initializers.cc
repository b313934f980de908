#include "ops/nn/initializers.h"

#include <algorithm>
#include <cmath>
#include <new>
#include <numbers>
#include <numeric>
#include <span>

#include "frontend/node_store.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/threefry.h"
#include "ops/primitives/type_rules.h"
#include "ops/random.h"

namespace sluice {
namespace {

// Of a standard normal distribution that is cut off at 2.
constexpr double kTruncatedDeviation = 0.87962566103423978;

enum class Fan : uint8_t { kInputs, kAverage };

double FanOf(const Dims& dims, Fan fan) {
  if (dims.empty()) return 1;
  const size_t window_axes = std::max<size_t>(dims.size(), 2) - 2;
  const double window =
      std::accumulate(dims.begin(), dims.begin() + window_axes, 1.0, std::multiplies<>());
  const double inputs = window * dims[window_axes];
  return std::max(fan == Fan::kInputs ? inputs : (inputs + (window * dims.back())) / 2, 1.0);
}

Initializer ScaledUniform(double scale, Fan fan, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) {
    const double limit = std::sqrt(3 * scale / FanOf(dims, fan));
    return UniformInitializer(-limit, limit, location)(graph, dtype, dims);
  };
}

Initializer ScaledNormal(double scale, Fan fan, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) {
    const double deviation = std::sqrt(scale / FanOf(dims, fan)) / kTruncatedDeviation;
    return TruncatedNormalInitializer(deviation, location)(graph, dtype, dims);
  };
}

double NormalOnHost(uint64_t key, uint64_t position) {
  const auto unit = [&](uint64_t counter) {
    return std::ldexp(Threefry(key, counter) >> 11U, -53);
  };
  return std::sqrt(-2 * std::log(1 - unit(2 * position))) *
         std::cos(2 * std::numbers::pi * unit((2 * position) + 1));
}

// By the modified Gram-Schmidt process, which no op offers, and so on the host.
Tensor OrthogonalOnHost(const Dims& dims, double gain, uint64_t key) {
  Tensor result = Tensor::Uninitialized(kF64, dims);
  const std::span<double> elements = result.mutable_data<double>();
  const int64_t rows = Product(dims, 0, dims.size() - 1);
  const int64_t columns = dims.back();
  const int64_t length = std::max(rows, columns);
  std::vector<std::vector<double>> basis;
  for (int64_t i = 0; i < std::min(rows, columns); ++i) {
    std::vector<double> next(length);
    for (int64_t j = 0; j < length; ++j) next[j] = NormalOnHost(key, (i * length) + j);
    for (const std::vector<double>& earlier : basis) {
      const double overlap = std::transform_reduce(next.begin(), next.end(), earlier.begin(), 0.0);
      for (int64_t j = 0; j < length; ++j) next[j] -= overlap * earlier[j];
    }
    const double norm =
        std::sqrt(std::transform_reduce(next.begin(), next.end(), next.begin(), 0.0));
    for (int64_t j = 0; j < length; ++j) {
      next[j] /= norm;
      elements[rows < columns ? (i * columns) + j : (j * columns) + i] = gain * next[j];
    }
    basis.push_back(std::move(next));
  }
  return result;
}

}  // namespace

Initializer GlorotUniform(Location location) { return ScaledUniform(1, Fan::kAverage, location); }
Initializer GlorotNormal(Location location) { return ScaledNormal(1, Fan::kAverage, location); }
Initializer HeUniform(Location location) { return ScaledUniform(2, Fan::kInputs, location); }
Initializer HeNormal(Location location) { return ScaledNormal(2, Fan::kInputs, location); }
Initializer LecunUniform(Location location) { return ScaledUniform(1, Fan::kInputs, location); }
Initializer LecunNormal(Location location) { return ScaledNormal(1, Fan::kInputs, location); }

Initializer UniformInitializer(double low, double high, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) {
    return RandomUniform({graph, dtype, dims, location}, low, high, {}, location);
  };
}

Initializer NormalInitializer(double deviation, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) {
    return RandomNormal({graph, dtype, dims, location}, 0, deviation, {}, location);
  };
}

Initializer TruncatedNormalInitializer(double deviation, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) {
    return TruncatedNormal({graph, dtype, dims, location}, 0, deviation, {}, location);
  };
}

Initializer Orthogonal(double gain, Location location) {
  return [=](Graph& graph, DType dtype, const Dims& dims) -> Operand {
    try {
      RequireDType({dtype, dims}, Accepts::kFloats, "orthogonal weights");
      RequireMinimumRank({dtype, dims}, 2, "orthogonal weights");
      const auto [seed, stream] = NodeStore::Of(graph).NextRandomStream();
      return OrthogonalOnHost(dims, gain, Threefry(seed, stream)).Cast(dtype);
    } catch (const Error& error) {
      return nn::Refusal(graph, "orthogonal", error, location);
    } catch (const std::bad_alloc&) {
      const Error error(Diagnostic{
          .code = "out-of-memory",
          .message = "there is not enough memory for orthogonal weights of " + ToString(dims)});
      return nn::Refusal(graph, "orthogonal", error, location);
    }
  };
}

InitialWeights::InitialWeights(Tensor tensor)
    : initializer_([tensor = std::move(tensor)](Graph&, DType, const Dims&) { return tensor; }) {}

InitialWeights::InitialWeights(double number)
    : initializer_([=](Graph&, DType, const Dims&) { return number; }) {}

}  // namespace sluice
