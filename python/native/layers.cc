// Layers, and the first values of their weights.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

using Each = const PerAxis&;
using Weights = const InitialWeights&;
using Name = const std::string&;
using Mask = const std::optional<Value>&;

template <auto kMake, typename... Parameters>
BoundInitializer Initializing(Parameters... parameters) {
  return {kMake(parameters..., Location::current())};
}

void BindInitializers(nb::module_& module) {
  const nb::class_<BoundInitializer> bound(module, "Initializer", "Draws a weight's first value.");
  for (const auto& [name, make] : {std::pair("glorot_uniform", &Initializing<GlorotUniform>),
                                   std::pair("glorot_normal", &Initializing<GlorotNormal>),
                                   std::pair("he_uniform", &Initializing<HeUniform>),
                                   std::pair("he_normal", &Initializing<HeNormal>),
                                   std::pair("lecun_uniform", &Initializing<LecunUniform>),
                                   std::pair("lecun_normal", &Initializing<LecunNormal>)})
    Define(module, name, make);
  Define(module, "uniform_initializer", Initializing<UniformInitializer, double, double>, "low"_a,
         "high"_a);
  Define(module, "normal_initializer", Initializing<NormalInitializer, double>, "deviation"_a);
  Define(module, "truncated_normal_initializer", Initializing<TruncatedNormalInitializer, double>,
         "deviation"_a);
  Define(module, "orthogonal", Initializing<Orthogonal, double>, "gain"_a = 1.0);
}

template <auto kLayer, typename Window>
void DefineConvolution(nb::module_& module, const char* layer, const char* count) {
  DefineOp(
      module, layer,
      [](Value x, int64_t filters, const Window& window, Each strides, Each dilations,
         Padding padding, const Activation& activation, bool use_bias, Weights kernel, Weights bias,
         Name name, Location location) {
        return kLayer(x, filters, window,
                      {strides, dilations, padding, activation, use_bias, kernel, bias, name},
                      location);
      },
      "x"_a, nb::arg(count), "window"_a, nb::kw_only(), "strides"_a = nb::none(),
      "dilations"_a = nb::none(), "padding"_a = "valid", "activation"_a = nb::none(),
      "use_bias"_a = true, "kernel"_a = nb::none(), "bias"_a = nb::none(), "name"_a = "",
      "Channels come last.");
}

template <auto kLayer, typename Window>
void DefinePool(nb::module_& module, const char* layer) {
  DefineOp(
      module, layer,
      [](Value x, const Window& window, Each strides, Padding padding, Name name,
         Location location) { return kLayer(x, window, {strides, padding, name}, location); },
      "x"_a, "window"_a, nb::kw_only(), "strides"_a = nb::none(), "padding"_a = "valid",
      "name"_a = "", "Strides default to the window.");
}

void BindFeedForward(nb::module_& module) {
  DefineOp(
      module, "dense",
      [](Value x, int64_t units, const Activation& activation, bool use_bias, Weights kernel,
         Weights bias,
         Name name) { return Dense(x, units, {activation, use_bias, kernel, bias, name}); },
      "x"_a, "units"_a, nb::kw_only(), "activation"_a = nb::none(), "use_bias"_a = true,
      "kernel"_a = nb::none(), "bias"_a = nb::none(), "name"_a = "", "Along the last axis.");
  DefineConvolution<Conv1D, int64_t>(module, "conv1d", "filters");
  DefineConvolution<Conv2D, PerAxis>(module, "conv2d", "filters");
  DefineConvolution<DepthwiseConv2D, PerAxis>(module, "depthwise_conv2d", "multiplier");
  DefineConvolution<Conv2DTranspose, PerAxis>(module, "conv2d_transpose", "filters");
  DefinePool<MaxPool1D, int64_t>(module, "max_pool1d");
  DefinePool<MaxPool2D, PerAxis>(module, "max_pool2d");
  DefinePool<AveragePool1D, int64_t>(module, "average_pool1d");
  DefinePool<AveragePool2D, PerAxis>(module, "average_pool2d");
  DefineOp(module, "global_max_pool", GlobalMaxPool, "x"_a);
  DefineOp(module, "global_average_pool", GlobalAveragePool, "x"_a);
  DefineOp(
      module, "batch_norm",
      [](Value x, double momentum, double epsilon, Weights scale, Weights offset, Weights mean,
         Weights variance, Name name) {
        return BatchNorm(x, {momentum, epsilon, scale, offset, mean, variance, name});
      },
      "x"_a, nb::kw_only(), "momentum"_a = BatchNormOptions().momentum,
      "epsilon"_a = BatchNormOptions().epsilon, "scale"_a = nb::none(), "offset"_a = nb::none(),
      "moving_mean"_a = nb::none(), "moving_variance"_a = nb::none(), "name"_a = "",
      "Uses the batch's statistics if 'training' is fed True, or else their moving averages.");
  DefineOp(module, "update_moving_averages", UpdateMovingAverages, "loss"_a, "variables"_a,
           "For gradients that are applied on the host.");
  DefineOp(
      module, "layer_norm",
      [](Value x, double epsilon, Weights scale, Weights offset, Name name) {
        return LayerNorm(x, {epsilon, scale, offset, name});
      },
      "x"_a, nb::kw_only(), "epsilon"_a = LayerNormOptions().epsilon, "scale"_a = nb::none(),
      "offset"_a = nb::none(), "name"_a = "");
  DefineOp(
      module, "group_norm",
      [](Value x, int64_t groups, double epsilon, Weights scale, Weights offset, Name name) {
        return GroupNorm(x, groups, {epsilon, scale, offset, name});
      },
      "x"_a, "groups"_a, nb::kw_only(), "epsilon"_a = LayerNormOptions().epsilon,
      "scale"_a = nb::none(), "offset"_a = nb::none(), "name"_a = "");
  DefineOp(
      module, "rms_norm",
      [](Value x, double epsilon, Weights scale, Name name) {
        return RmsNorm(x, {epsilon, scale, name});
      },
      "x"_a, nb::kw_only(), "epsilon"_a = RmsNormOptions().epsilon, "scale"_a = nb::none(),
      "name"_a = "");
  DefineOp(
      module, "dropout",
      [](Value x, double rate, std::optional<uint64_t> seed) { return Dropout(x, rate, {seed}); },
      "x"_a, "rate"_a, nb::kw_only(), "seed"_a = nb::none(), "Acts if 'training' is fed True.");
  DefineOp(
      module, "embedding",
      [](Value ids, int64_t vocabulary, int64_t width, DType dtype, Weights table, Name name) {
        return Embedding(ids, vocabulary, width, {dtype, table, name});
      },
      "ids"_a, "vocabulary"_a, "width"_a, nb::kw_only(), "dtype"_a = "f32", "table"_a = nb::none(),
      "name"_a = "");
}

// `Leading` are the parameters before the options.
template <auto kLayer, typename... Leading, typename... Extras>
void DefineAttention(nb::module_& module, const char* layer, const Extras&... extras) {
  DefineOp(
      module, layer,
      [](Leading... leading, Mask mask, bool causal, std::optional<double> scale, double dropout,
         std::optional<CausalAlignment> alignment, Mask key_mask, Mask pair_mask, Name name) {
        return kLayer(leading..., AttentionOptions{mask, causal, scale, dropout, alignment,
                                                   key_mask, pair_mask, name});
      },
      extras..., nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none(),
      "dropout"_a = 0.0, "alignment"_a = nb::none(), "key_mask"_a = nb::none(),
      "pair_mask"_a = nb::none(), "name"_a = "");
}

template <auto kLayer>
void DefineRecurrent(nb::module_& module, const char* layer) {
  DefineOp(
      module, layer,
      [](Value x, int64_t units, Mask mask, const std::vector<Value>& initial_state, bool stateful,
         bool reverse, bool bidirectional, const Activation& activation, Weights kernel,
         Weights recurrent_kernel, Weights bias, Name name, Location location) {
        const RecurrentOptions options = {mask,   initial_state,    stateful, reverse, activation,
                                          kernel, recurrent_kernel, bias,     name};
        const Recurrence result = bidirectional ? Bidirectional(kLayer, x, units, options)
                                                : kLayer(x, units, options, location);
        return Held<Recurrence>{Graph::Of(RequireSound(result.sequence)), result};
      },
      "x"_a, "units"_a, nb::kw_only(), "mask"_a = nb::none(), "initial_state"_a = nb::tuple(),
      "stateful"_a = false, "reverse"_a = false, "bidirectional"_a = false,
      "activation"_a = nb::getattr(module, "tanh"), "kernel"_a = nb::none(),
      "recurrent_kernel"_a = nb::none(), "bias"_a = nb::none(), "name"_a = "",
      "On [batch, time, features].");
}

void BindSequences(nb::module_& module) {
  DefineAttention<[](const auto&... all) { return Attention(all...); }, Value, Value, Value>(
      module, "attention", "queries"_a, "keys"_a, "values"_a);
  DefineAttention<[](const auto&... all) { return MultiHeadAttention(all...); }, Value, Value,
                  int64_t, int64_t>(module, "multi_head_attention", "x"_a, "memory"_a, "heads"_a,
                                    "head_size"_a);
  using Self = const Held<Recurrence>&;
  nb::class_<Held<Recurrence>>(module, "Recurrence", "What a recurrent layer gives.")
      .def_prop_ro("sequence", [](Self self) { return self.handle.sequence; })
      .def_prop_ro("last", [](Self self) { return self.handle.last; })
      .def_prop_ro("state", [](Self self) { return self.handle.state; });
  DefineRecurrent<LSTM>(module, "lstm");
  DefineRecurrent<GRU>(module, "gru");
  DefineOp(module, "reset_states", ResetStates, "graph"_a, "scope"_a = "");
  DefineOp(module, "time_distributed", TimeDistributed, "x"_a, "model"_a,
           "Applies `model` to each step of [batch, time, ...].");
}

void BindShared(nb::module_& module) {
  using Model = Shared<std::function<nb::object(const nb::args&, const nb::kwargs&)>>;
  DefineClass(
      module, "Shared", "A callable with one set of weights, wherever it is called from.",
      [](const Graph& graph, Name name, const Callback& model) {
        return Model(graph, name, [=](const nb::args& arguments, const nb::kwargs& options) {
          return model.Call<nb::object>(*arguments, **options);
        });
      },
      "graph"_a, "name"_a, "model"_a)
      .def(
          "__call__",
          [](const Model& self, const nb::args& arguments, const nb::kwargs& options) {
            return self(arguments, options);
          },
          nb::sig("def __call__(self, *args: typing.Any, **kwargs: typing.Any) -> typing.Any"))
      .def("variables", [](const Model& self) { return self.Variables(); })
      .def("trainable_variables", [](const Model& self) { return self.TrainableVariables(); });
}

}  // namespace

void BindLayers(nb::module_& module) {
  BindInitializers(module);
  BindFeedForward(module);
  BindSequences(module);
  BindShared(module);
}

}  // namespace sluice::python
