#include "ops/nn/layers.h"

#include "frontend/control_flow.h"
#include "frontend/effects.h"
#include "frontend/node_store.h"
#include "frontend/state_ops.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/autodiff/layer_updates.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/mirroring.h"
#include "ops/nn/layer_builder.h"
#include "ops/normalization.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/window_geometry.h"

namespace sluice {
namespace {

using nn::BuildLayer;
using nn::FeatureCount;
using nn::kWithWeights;
using nn::LayerBuilder;

template <typename Options>
Value BiasAndActivate(LayerBuilder& layer, Value y, int64_t outputs, const Options& options,
                      Location location) {
  if (y.dtype() == DType::kUnknown) return y;
  if (options.use_bias)
    y = Add(y, layer.Weight("bias", y.dtype(), {outputs}, options.bias.Or(0)), location);
  return options.activation(y, location);
}

Dims CheckedWindow(Value x, int spatial_axes, const PerAxis& window) {
  nn::RequireRank(
      x.type(), spatial_axes + 2,
      spatial_axes == 1 ? "[batch, time, channels]" : "[batch, height, width, channels]");
  if (window.list().empty()) Fail("invalid-argument", "the window needs a size");
  return PerSpatialAxis(window.list(), spatial_axes, 1, "window sizes");
}

enum class ConvolutionKind : uint8_t { kFull, kDepthwise, kTransposed };

Value ConvolutionLayer(std::string_view stem, ConvolutionKind kind, int spatial_axes, Value x,
                       int64_t count, const PerAxis& window, const ConvOptions& options,
                       Location location) {
  return BuildLayer({stem, options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
    Dims dims = CheckedWindow(x, spatial_axes, window);
    const int64_t channels = FeatureCount(x);
    nn::RequirePositive(count, "the number of filters");
    const int64_t groups = options.groups;
    nn::RequirePositive(groups, "the number of groups");
    if (kind == ConvolutionKind::kDepthwise && groups != 1)
      Fail("invalid-argument", "a depthwise convolution has a group for each channel already");
    if (channels % groups != 0 || count % groups != 0) {
      Fail("shape-mismatch", "cannot divide %s and %s into %d groups", CountOf(channels, "channel"),
           CountOf(count, "filter"), groups);
    }
    const bool is_transposed = kind == ConvolutionKind::kTransposed;
    dims.insert(dims.end(),
                {(is_transposed ? count : channels) / groups, is_transposed ? channels : count});
    const Value kernel =
        layer.Weight("kernel", x.dtype(), dims, options.kernel.Or(GlorotUniform(location)));
    const WindowOptions movement = {.strides = options.strides.list(),
                                    .dilations = options.dilations.list(),
                                    .padding = options.padding};
    Value y;
    switch (kind) {
      case ConvolutionKind::kFull:
        y = Convolution(x, kernel, movement, groups, location);
        break;
      case ConvolutionKind::kDepthwise:
        y = DepthwiseConvolution(x, kernel, movement, location);
        break;
      case ConvolutionKind::kTransposed:
        y = TransposedConvolution(x, kernel, movement, {}, groups, location);
        break;
    }
    return BiasAndActivate(layer, y, y.shape()[-1].size(), options, location);
  });
}

Value PoolLayer(std::string_view stem, decltype(MaxPool)* pool, int spatial_axes, Value x,
                const PerAxis& window, const PoolOptions& options, Location location) {
  return BuildLayer({stem, options.name}, {x}, location, [&](LayerBuilder&) {
    const Dims sizes = CheckedWindow(x, spatial_axes, window);
    const Dims& strides = options.strides.list().empty() ? sizes : options.strides.list();
    return pool(x, sizes, {.strides = strides, .padding = options.padding}, location);
  });
}

Value GlobalPoolLayer(std::string_view stem, decltype(Max)* reduce, Value x, Location location) {
  return BuildLayer({stem}, {x}, location, [&](LayerBuilder&) {
    if (x.rank() < 3) nn::RequireRank(x.type(), 3, "[batch, spatial..., channels]");
    return reduce(x, AxisRange(1, x.rank() - 1), kDropDims, location);
  });
}

Value MoveTowards(const Variable& average, Value latest, double momentum, Location location) {
  const Value kept = Mul(internal::ReadInOrder(average, location), momentum, location);
  return internal::AssignInOrder(average, Add(kept, Mul(latest, 1 - momentum, location), location),
                                 location);
}

// The mean and the variance of each channel.
std::pair<Value, Value> BatchMoments(Value x, Location location) {
  const Dims axes = AxisRange(0, x.rank() - 1);
  const Value own_mean = Mean(x, axes, kDropDims, location);
  if (!IsMirrored(Graph::Of(x))) return {own_mean, Variance(x, axes, kDropDims, location)};
  const Value mean = AllReduceMean(own_mean, location);
  const Value squares = Square(Sub(x, mean, location), location);
  return {mean, AllReduceMean(Mean(squares, axes, kDropDims, location), location)};
}

}  // namespace

Value Dense(Value x, int64_t units, const DenseOptions& options, Location location) {
  return BuildLayer({"dense", options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
    const int64_t features = FeatureCount(x);
    nn::RequirePositive(units, "the number of units");
    const Value kernel = layer.Weight("kernel", x.dtype(), {features, units},
                                      options.kernel.Or(GlorotUniform(location)));
    const Value y =
        x.rank() == 1 ? Squeeze(MatMul(ExpandDims(x, 0, location), kernel, location), {0}, location)
                      : MatMul(x, kernel, location);
    return BiasAndActivate(layer, y, units, options, location);
  });
}

Value Conv1D(Value x, int64_t filters, int64_t window, const ConvOptions& options,
             Location location) {
  return ConvolutionLayer("conv1d", ConvolutionKind::kFull, 1, x, filters, window, options,
                          location);
}

Value Conv2D(Value x, int64_t filters, const PerAxis& window, const ConvOptions& options,
             Location location) {
  return ConvolutionLayer("conv2d", ConvolutionKind::kFull, 2, x, filters, window, options,
                          location);
}

Value DepthwiseConv2D(Value x, int64_t multiplier, const PerAxis& window,
                      const ConvOptions& options, Location location) {
  return ConvolutionLayer("depthwise_conv2d", ConvolutionKind::kDepthwise, 2, x, multiplier, window,
                          options, location);
}

Value Conv2DTranspose(Value x, int64_t filters, const PerAxis& window, const ConvOptions& options,
                      Location location) {
  return ConvolutionLayer("conv2d_transpose", ConvolutionKind::kTransposed, 2, x, filters, window,
                          options, location);
}

Value MaxPool1D(Value x, int64_t window, const PoolOptions& options, Location location) {
  return PoolLayer("max_pool1d", MaxPool, 1, x, window, options, location);
}

Value MaxPool2D(Value x, const PerAxis& window, const PoolOptions& options, Location location) {
  return PoolLayer("max_pool2d", MaxPool, 2, x, window, options, location);
}

Value AveragePool1D(Value x, int64_t window, const PoolOptions& options, Location location) {
  return PoolLayer("average_pool1d", AveragePool, 1, x, window, options, location);
}

Value AveragePool2D(Value x, const PerAxis& window, const PoolOptions& options, Location location) {
  return PoolLayer("average_pool2d", AveragePool, 2, x, window, options, location);
}

Value GlobalMaxPool(Value x, Location location) {
  return GlobalPoolLayer("global_max_pool", Max, x, location);
}

Value GlobalAveragePool(Value x, Location location) {
  return GlobalPoolLayer("global_average_pool", Mean, x, location);
}

Value BatchNorm(Value x, const BatchNormOptions& options, Location location) {
  return BuildLayer(
      {"batch_norm", options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
        const Dims channels = {FeatureCount(x)};
        RequireMinimumRank(x.type(), 2, "the input");
        nn::RequireFraction(options.momentum, "the momentum");
        nn::RequireNotNegative(options.epsilon, "epsilon");
        // In 16 bits, a moving average would lose its small steps.
        const Value wide = IsHalf(x.dtype()) ? Cast(x, kF32, location) : x;
        const auto variable = [&](std::string_view name, const Initializer& initial,
                                  bool trainable) {
          return layer.graph().Variable(name, wide.dtype(), channels, initial, {trainable},
                                        location);
        };
        const Variable scale = variable("scale", options.scale.Or(1), true);
        const Variable offset = variable("offset", options.offset.Or(0), true);
        const Variable moving_mean = variable("moving_mean", options.moving_mean.Or(0), false);
        const Variable moving_variance =
            variable("moving_variance", options.moving_variance.Or(1), false);

        const auto normalize = [&](Value mean, Value variance) {
          return BatchNormalization(wide, mean, variance, scale.Read(location),
                                    offset.Read(location), options.epsilon, location);
        };
        std::vector<Value> writes;
        const auto by_batch = [&] {
          const auto [mean, variance] = BatchMoments(wide, location);
          writes = {MoveTowards(moving_mean, mean, options.momentum, location),
                    MoveTowards(moving_variance, variance, options.momentum, location)};
          return normalize(mean, variance);
        };
        const auto by_averages = [&] {
          return normalize(moving_mean.Read(location), moving_variance.Read(location));
        };
        Value y = Cond(TrainingPhase(NodeStore::Of(layer.graph()), "BatchNorm", location), by_batch,
                       by_averages, location);
        y = autodiff::WithUpdates(y, {scale, offset}, writes, location);
        return IsHalf(x.dtype()) ? Cast(y, x.dtype(), location) : y;
      });
}

Effect UpdateMovingAverages(Value loss, const VariableList& variables, Location location) {
  return BuildLayer({"update_moving_averages"}, {loss}, location, [&](LayerBuilder& layer) {
    for (const Variable& variable : variables.variables())
      NodeStore::Of(layer.graph()).CheckUsable(variable.at_start());
    const std::vector<Effect> updates = autodiff::UpdatesFor(loss, variables.variables());
    return updates.empty() ? layer.graph().Constant(true, location)
                           : Group(updates, location).value();
  });
}

Value LayerNorm(Value x, const LayerNormOptions& options, Location location) {
  return BuildLayer(
      {"layer_norm", options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
        const Dims features = {FeatureCount(x)};
        nn::RequireNotNegative(options.epsilon, "epsilon");
        const Value scale = layer.Weight("scale", x.dtype(), features, options.scale.Or(1));
        const Value offset = layer.Weight("offset", x.dtype(), features, options.offset.Or(0));
        return LayerNormalization(x, scale, offset, options.epsilon, location);
      });
}

Value GroupNorm(Value x, int64_t groups, const LayerNormOptions& options, Location location) {
  return BuildLayer(
      {"group_norm", options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
        const Dims channels = {FeatureCount(x)};
        nn::RequireNotNegative(options.epsilon, "epsilon");
        const Value scale = layer.Weight("scale", x.dtype(), channels, options.scale.Or(1));
        const Value offset = layer.Weight("offset", x.dtype(), channels, options.offset.Or(0));
        return GroupNormalization(x, groups, scale, offset, options.epsilon, location);
      });
}

Value RmsNorm(Value x, const RmsNormOptions& options, Location location) {
  return BuildLayer(
      {"rms_norm", options.name, kWithWeights}, {x}, location, [&](LayerBuilder& layer) {
        const Dims features = {FeatureCount(x)};
        nn::RequireNotNegative(options.epsilon, "epsilon");
        return RmsNormalization(x, layer.Weight("scale", x.dtype(), features, options.scale.Or(1)),
                                options.epsilon, location);
      });
}

Value Dropout(Value x, double rate, RandomOptions options, Location location) {
  return BuildLayer({"dropout"}, {x}, location, [&](LayerBuilder& layer) {
    RequireDType(x.type(), Accepts::kFloats, "the input");
    nn::RequireFraction(rate, "the dropout rate");
    if (rate == 0) return x;
    const auto thinned = [&] {
      const Value keep = GreaterEqual(RandomUniform(x, 0, 1, options, location), rate, location);
      return Where(keep, Mul(x, 1 / (1 - rate), location), 0, location);
    };
    return Cond(
        TrainingPhase(NodeStore::Of(layer.graph()), "Dropout", location), thinned,
        [&] { return x; }, location);
  });
}

Value Embedding(Value ids, int64_t vocabulary, int64_t width, const EmbeddingOptions& options,
                Location location) {
  return BuildLayer(
      {"embedding", options.name, kWithWeights}, {ids}, location, [&](LayerBuilder& layer) {
        RequireDType(ids.type(), Accepts::kIntegers, "the ids");
        nn::RequirePositive(vocabulary, "the size of the vocabulary");
        nn::RequirePositive(width, "the width");
        RequireDType({options.dtype, {vocabulary, width}}, Accepts::kFloats, "the table");
        const Value table =
            layer.Weight("table", options.dtype, {vocabulary, width},
                         options.table.Or(UniformInitializer(-0.05, 0.05, location)));
        return Gather(table, ids, {}, location);
      });
}

}  // namespace sluice
