// Element-wise ops, reductions and contractions.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

template <typename... Parameters>
using Table = std::initializer_list<std::pair<const char*, Value (*)(Parameters..., Location)>>;

void BindElementwise(nb::module_& module) {
  // clang-format off
  const Table<Value> unary = {
      {"neg", Neg}, {"abs", Abs}, {"sign", Sign}, {"square", Square}, {"floor", Floor},
      {"ceil", Ceil}, {"round", Round}, {"reciprocal", Reciprocal}, {"sqrt", Sqrt},
      {"rsqrt", Rsqrt}, {"exp", Exp}, {"expm1", Expm1}, {"log", Log}, {"log1p", Log1p},
      {"sin", Sin}, {"cos", Cos}, {"tan", Tan}, {"asin", Asin}, {"acos", Acos}, {"atan", Atan},
      {"sinh", Sinh}, {"cosh", Cosh}, {"tanh", Tanh}, {"asinh", Asinh}, {"acosh", Acosh},
      {"atanh", Atanh}, {"sigmoid", Sigmoid}, {"erf", Erf}, {"erfc", Erfc}, {"is_nan", IsNan},
      {"is_inf", IsInf}, {"is_finite", IsFinite}, {"not_", Not}, {"relu", Relu}, {"relu6", Relu6},
      {"elu", Elu}, {"selu", Selu}, {"gelu", Gelu}, {"silu", Silu}, {"softplus", Softplus},
      {"softsign", Softsign}, {"tanh_gelu", TanhGelu}, {"cholesky", Cholesky},
      {"inverse", Inverse}, {"determinant", Determinant}};
  const Table<Operand, Operand> binary = {
      {"add", Add}, {"sub", Sub}, {"mul", Mul}, {"pow", Pow}, {"atan2", Atan2},
      {"maximum", Maximum}, {"minimum", Minimum}, {"div", Div}, {"rem", Rem},
      {"floor_div", FloorDiv}, {"floor_mod", FloorMod}, {"equal", Equal}, {"not_equal", NotEqual},
      {"less", Less}, {"less_equal", LessEqual}, {"greater", Greater},
      {"greater_equal", GreaterEqual}, {"and_", And}, {"or_", Or}, {"xor", Xor},
      {"matmul", MatMul}, {"solve", Solve}};
  // clang-format on
  for (const auto& [name, op] : unary) DefineOp(module, name, op, "x"_a);
  for (const auto& [name, op] : binary) DefineOp(module, name, op, "a"_a, "b"_a);
  DefineOp(module, "cast", Cast, "x"_a, "dtype"_a);
  DefineOp(module, "leaky_relu", LeakyRelu, "x"_a, "slope"_a = 0.2);
  DefineOp(module, "where", Where, "condition"_a, "if_true"_a, "if_false"_a);
  DefineOp(module, "clip", Clip, "x"_a, "low"_a, "high"_a);
}

template <auto kOp>
Value Cumulative(Value x, int64_t axis, bool exclusive, bool reverse, Location location) {
  return kOp(x, axis, {exclusive, reverse}, location);
}

void BindReductions(nb::module_& module) {
  const Table<Value, const Axes&, KeepDims> reductions = {{"sum", Sum},
                                                          {"prod", Prod},
                                                          {"max", Max},
                                                          {"min", Min},
                                                          {"mean", Mean},
                                                          {"variance", Variance},
                                                          {"log_sum_exp", LogSumExp},
                                                          {"all", All},
                                                          {"any", Any}};
  for (const auto& [name, op] : reductions)
    DefineOp(module, name, op, "x"_a, "axis"_a = nb::none(), "keepdims"_a = false);
  for (const auto& [name, op] : Table<Value, int64_t>{{"argmax", ArgMax},
                                                      {"argmin", ArgMin},
                                                      {"softmax", Softmax},
                                                      {"log_softmax", LogSoftmax}})
    DefineOp(module, name, op, "x"_a, "axis"_a = -1);
  for (const auto& [name, op] : Table<Value, int64_t, bool, bool>{{"cumsum", Cumulative<CumSum>},
                                                                  {"cumprod", Cumulative<CumProd>}})
    DefineOp(module, name, op, "x"_a, "axis"_a, nb::kw_only(), "exclusive"_a = false,
             "reverse"_a = false);

  DefineOp(
      module, "sort",
      [](Value x, bool descending) {
        const Sorted sorted = Sort(x, descending ? Order::kDescending : Order::kAscending);
        return std::pair(sorted.values, sorted.indices);
      },
      "x"_a, nb::kw_only(), "descending"_a = false,
      "Along the last axis. Gives the values, and where each came from.");
  DefineOp(
      module, "top_k",
      [](Value x, int64_t k) {
        const Sorted sorted = TopK(x, k);
        return std::pair(sorted.values, sorted.indices);
      },
      "x"_a, "k"_a, "The largest along the last axis, and where each came from.");
  DefineOp(module, "einsum", Einsum, "equation"_a, "operands"_a);
  DefineOp(
      module, "softmax_cross_entropy",
      [](Value logits, const Operand& labels, std::optional<int64_t> ignored) {
        return ignored ? SoftmaxCrossEntropy(logits, labels, CrossEntropyOptions{*ignored})
                       : SoftmaxCrossEntropy(logits, labels);
      },
      "logits"_a, "labels"_a, nb::kw_only(), "ignored_label"_a = nb::none(),
      "The loss of each row. `labels` are class numbers, or probabilities.");
  DefineOp(module, "batch_normalization", BatchNormalization, "x"_a, "mean"_a, "variance"_a,
           "scale"_a, "offset"_a, "epsilon"_a = 1e-3);
  DefineOp(module, "layer_normalization", LayerNormalization, "x"_a, "scale"_a, "offset"_a,
           "epsilon"_a = 1e-5);
}

// Defines an op whose last parameters are those of `WindowOptions`.
template <typename Function, typename... Extras>
void DefineWindowed(nb::module_& module, const char* name, Function function,
                    const Extras&... extras) {
  DefineOp(module, name, function, extras..., "strides"_a = nb::none(), "dilations"_a = nb::none(),
           "padding"_a = "valid", "low"_a = nb::none(), "high"_a = nb::none(),
           "`x` is [batch, spatial..., channels].");
}

using Each = const PerAxis&;

WindowOptions Window(Each strides, Each dilations, Padding padding, Each low, Each high) {
  return {strides.list(), dilations.list(), padding, low.list(), high.list()};
}

template <auto kOp>
Value Pool(Value x, const Dims& window, Each strides, Each dilations, Padding padding, Each low,
           Each high, Location location) {
  return kOp(x, window, Window(strides, dilations, padding, low, high), location);
}

void BindWindows(nb::module_& module) {
  DefineWindowed(
      module, "convolution",
      [](const Operand& x, const Operand& filter, int64_t groups, Each strides, Each dilations,
         Padding padding, Each low, Each high) {
        return Convolution(x, filter, Window(strides, dilations, padding, low, high), groups);
      },
      "x"_a, "filter"_a, nb::kw_only(), "groups"_a = 1);
  DefineWindowed(
      module, "depthwise_convolution",
      [](const Operand& x, const Operand& filter, Each strides, Each dilations, Padding padding,
         Each low, Each high) {
        return DepthwiseConvolution(x, filter, Window(strides, dilations, padding, low, high));
      },
      "x"_a, "filter"_a, nb::kw_only());
  DefineWindowed(
      module, "transposed_convolution",
      [](const Operand& x, const Operand& filter, const Dims& sizes, int64_t groups, Each strides,
         Each dilations, Padding padding, Each low, Each high) {
        return TransposedConvolution(x, filter, Window(strides, dilations, padding, low, high),
                                     sizes, groups);
      },
      "x"_a, "filter"_a, nb::kw_only(), "sizes"_a = nb::tuple(), "groups"_a = 1);
  DefineWindowed(module, "max_pool", Pool<MaxPool>, "x"_a, "window"_a, nb::kw_only());
  DefineWindowed(module, "average_pool", Pool<AveragePool>, "x"_a, "window"_a, nb::kw_only());
}

}  // namespace

void BindMathOps(nb::module_& module) {
  BindElementwise(module);
  BindReductions(module);
  BindWindows(module);
}

}  // namespace sluice::python
