// Layers without a loop. Each call makes its own variables; see sub_models.h for using them twice.
// Channels and features come last.
//
//   Value h = Conv2D(images, 32, 3, {.strides = 2, .padding = Padding::kSame, .use_bias = false});
//   Value logits = Dense(Dropout(Flatten(Relu(BatchNorm(h))), 0.5), 10);
//
// By default kernels start as `GlorotUniform`, scales as 1, and biases and offsets as 0.
//
// The option `name` is that of a layer's result and of its variables' scope, and must be free.
// Layers without one are numbered in the order of the calls: "dense_1", "dense_2".

#pragma once

#include <initializer_list>
#include <string>

#include "ops/convolution.h"
#include "ops/nn/activation.h"
#include "ops/nn/initializers.h"
#include "ops/nn/variable_list.h"
#include "ops/random.h"

namespace sluice {

struct DenseOptions {
  Activation activation;
  bool use_bias = true;
  InitialWeights kernel;  // [features, units]
  InitialWeights bias;
  std::string name;
};

// Along the last axis.
Value Dense(Value x, int64_t units, const DenseOptions& options = {},
            Location location = Location::current());

// One number for all spatial axes, or one for each.
class PerAxis {
 public:
  PerAxis() = default;
  PerAxis(int64_t all) : list_{all} {}
  PerAxis(std::initializer_list<int64_t> each) : list_(each) {}
  PerAxis(Dims each) : list_(std::move(each)) {}

  const Dims& list() const { return list_; }

 private:
  Dims list_;
};

struct ConvOptions {
  PerAxis strides;
  PerAxis dilations;
  Padding padding = Padding::kValid;
  Activation activation;
  bool use_bias = true;
  InitialWeights kernel;  // Laid out as in ops/convolution.h.
  InitialWeights bias;
  std::string name;
  // Each of so many runs of the filters sees one run of the channels. Not for `DepthwiseConv2D`.
  int64_t groups = 1;
};

// On [batch, time, channels].
Value Conv1D(Value x, int64_t filters, int64_t window, const ConvOptions& options = {},
             Location location = Location::current());
// On [batch, height, width, channels], as are the next two.
Value Conv2D(Value x, int64_t filters, const PerAxis& window, const ConvOptions& options = {},
             Location location = Location::current());
// Each channel has `multiplier` filters of its own.
Value DepthwiseConv2D(Value x, int64_t multiplier, const PerAxis& window,
                      const ConvOptions& options = {}, Location location = Location::current());
Value Conv2DTranspose(Value x, int64_t filters, const PerAxis& window,
                      const ConvOptions& options = {}, Location location = Location::current());

struct PoolOptions {
  PerAxis strides;  // By default the window's, unlike those of `MaxPool` and `AveragePool`.
  Padding padding = Padding::kValid;
  std::string name;
};

Value MaxPool1D(Value x, int64_t window, const PoolOptions& options = {},
                Location location = Location::current());
Value MaxPool2D(Value x, const PerAxis& window, const PoolOptions& options = {},
                Location location = Location::current());
Value AveragePool1D(Value x, int64_t window, const PoolOptions& options = {},
                    Location location = Location::current());
Value AveragePool2D(Value x, const PerAxis& window, const PoolOptions& options = {},
                    Location location = Location::current());
// Over all spatial axes, to [batch, channels].
Value GlobalMaxPool(Value x, Location location = Location::current());
Value GlobalAveragePool(Value x, Location location = Location::current());

struct BatchNormOptions {
  double momentum = 0.99;  // The share of each moving average that an update keeps.
  double epsilon = 1e-3;
  InitialWeights scale;
  InitialWeights offset;
  InitialWeights moving_mean;
  InitialWeights moving_variance;
  std::string name;
};

// Normalises each channel: in the training phase by the batch's mean and variance, otherwise by
// their moving averages. Those move in each run that trains this layer, by an optimiser or by
// writes of your own.
Value BatchNorm(Value x, const BatchNormOptions& options = {},
                Location location = Location::current());

// Moves the averages of the batch norms that `loss` passes through and whose weights are among
// `variables`. Run it beside gradients that you fetch and apply on the host.
Effect UpdateMovingAverages(Value loss, const VariableList& variables,
                            Location location = Location::current());

struct LayerNormOptions {
  double epsilon = 1e-5;
  InitialWeights scale;
  InitialWeights offset;
  std::string name;
};

// Normalises each row along the last axis.
Value LayerNorm(Value x, const LayerNormOptions& options = {},
                Location location = Location::current());

// Normalises each example's channels, in so many runs, over all its spatial axes.
Value GroupNorm(Value x, int64_t groups, const LayerNormOptions& options = {},
                Location location = Location::current());

struct RmsNormOptions {
  double epsilon = 1e-6;
  InitialWeights scale;
  std::string name;
};

// Divides each row along the last axis by its root mean square, and scales it.
Value RmsNorm(Value x, const RmsNormOptions& options = {}, Location location = Location::current());

// In the training phase, zeroes each element with probability `rate`, and scales up the others.
Value Dropout(Value x, double rate, RandomOptions options = {},
              Location location = Location::current());

struct EmbeddingOptions {
  DType dtype = kF32;
  InitialWeights table;  // [vocabulary, width]; by default uniform within 0.05.
  std::string name;
};

// Adds a last axis of `width` to integer `ids`. The table's gradient stays sparse.
Value Embedding(Value ids, int64_t vocabulary, int64_t width, const EmbeddingOptions& options = {},
                Location location = Location::current());

}  // namespace sluice
