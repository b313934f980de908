// Support vector machines, as libsvm stores them. One without support vectors is a linear model.

#include <algorithm>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/predictions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/complex/transforms.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/picking.h"
#include "ops/primitives/control.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// libsvm's, which decide the third digit of a probability.
constexpr double kLeastProbability = 1e-7;
constexpr double kTolerance = 0.005;
constexpr int64_t kMostSweeps = 100;

// [samples, vectors]
Value Kernels(const Invocation& op, Value x, int64_t count) {
  const Value vectors = WeightsFor(op, "support_vectors", count, x);
  const std::string_view kind = op.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kind == "LINEAR") return MatMul(x, SwapAxes(vectors));
  const std::vector<double> settings = OfLength(op.Floats("kernel_params"), 3, "kernel_params");
  const double gamma = settings[0];
  // As a matrix product, the distance between close points would be lost to cancellation.
  if (kind == "RBF") return Exp(-gamma * Sum(Square(ExpandDims(x, 2) - SwapAxes(vectors)), 1));
  const Value affine = (gamma * MatMul(x, SwapAxes(vectors))) + settings[1];
  return kind == "POLY" ? Pow(affine, settings[2]) : Tanh(affine);
}

Value LinearScores(const Invocation& op, Value x, int64_t models) {
  const std::vector<double> rho = op.Floats("rho");
  if (rho.empty()) Fail("invalid-node", "a support vector machine needs `rho`");
  return MatMul(x, SwapAxes(WeightsFor(op, "coefficients", models, x))) + rho[0];
}

Value ExpandRegressor(const Invocation& op) {
  const int64_t vectors = op.Int("n_supports", 0);
  const Value x = Samples(op);
  const Value score = LinearScores(op, vectors > 0 ? Kernels(op, x, vectors) : x, 1);
  if (op.Flag("one_class")) return As(Where(score > 0, 1.0, -1.0), kF32);
  return As(Transformed(score, TransformOf(op)), kF32);
}

// There is a machine for each pair of classes: (0, 1), (0, 2), and so on.
class ClassPairs {
 public:
  ClassPairs(const Invocation& op, int64_t classes) : op_(op), classes_(classes) {
    if (classes < 2) Fail("invalid-node", "a support vector classifier needs two classes");
    CheckTableSize({classes, classes});
  }

  // [samples, pairs], positive where the first class wins.
  Value Decisions(Value x) const {
    Dims starts = {0};
    for (const int64_t count :
         OfLength(op_.Ints("vectors_per_class"), classes_, "vectors_per_class"))
      starts.push_back(starts.back() + ElementCount(Dims{count}));
    const int64_t vectors = starts.back();
    const Value kernels = Kernels(op_, x, vectors);
    // A vector has a coefficient against each class but its own.
    const Value coefficients = WeightsFor(op_, "coefficients", classes_ - 1, kernels);
    std::vector<Operand> shares;
    for (int64_t i = 0; i < classes_; ++i) {
      const SliceRange own = {starts[i], starts[i + 1]};
      shares.emplace_back(MatMul(Slice(kernels, 1, own), SwapAxes(Slice(coefficients, 1, own))));
    }
    Dims firsts;
    Dims seconds;
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) {
        firsts.push_back((i * (classes_ - 1)) + j - 1);
        seconds.push_back((j * (classes_ - 1)) + i);
      }
    }
    const Value all = Concat(shares, 1);
    return PickAlong(all, 1, firsts) + PickAlong(all, 1, seconds) + ByPair("rho", x.dtype());
  }

  // [samples, classes]
  Value Votes(Value decisions) const {
    return Sum(AsTournament(Cast(decisions > 0, decisions.dtype())), 2);
  }

  // The probabilities of the classes that best fit those of the pairs (Wu, Lin and Weng, 2004,
  // the second method): p minimises p'Qp, by coordinate descent.
  Value Probabilities(Value decisions) const {
    const DType dtype = decisions.dtype();
    const Value wins = Sigmoid(-((decisions * ByPair("prob_a", dtype)) + ByPair("prob_b", dtype)));
    const Value r = AsTournament(Clip(wins, kLeastProbability, 1 - kLeastProbability));
    const Value diagonal = Sum(Square(r), 1);
    const Value classes = Positions(r, 1);
    const Value q =
        Where(Equal(ExpandDims(classes, 1), classes), ExpandDims(diagonal, 2), -r * SwapAxes(r));
    const auto count = static_cast<double>(classes_);
    const Value uniform = Filled(op_, Tensor(1 / count).Cast(dtype), SizesOf(diagonal));
    const Value none = Filled(op_, false, {SizeAt(r, 0), 1});

    // An iteration moves one coordinate. A sample can settle only at the start of a sweep.
    primitive::LoopBuilder loop(op_.Constant(true));
    const Value p = loop.Carry(uniform);
    const Value was_settled = loop.Carry(none);
    const Value coordinate = loop.iteration() % classes_;
    const Value qp = Sum(q * ExpandDims(p, 1), 2);
    const Value errors = Sum(p * qp, 1, kKeepDims) - qp;
    const Value is_far = Max(Abs(errors), 1, kKeepDims) >= kTolerance / count;
    const Value is_settled = was_settled | (Equal(coordinate, 0) & Not(is_far));
    const Value step = Where(Equal(classes, coordinate), errors / diagonal, 0);
    loop.SetSuccessor(p, Where(is_settled, p, (p + step) / (1 + Sum(step, 1, kKeepDims))));
    loop.SetSuccessor(was_settled, is_settled);
    loop.Finish(Not(All(is_settled)) &
                (loop.iteration() + 1 < classes_ * std::max(kMostSweeps, classes_)));
    return loop.ResultOf(p);
  }

 private:
  int64_t pairs() const { return classes_ * (classes_ - 1) / 2; }

  Tensor ByPair(const char* name, DType dtype) const {
    return Tensor::Vector(OfLength(op_.Floats(name), pairs(), name)).Cast(dtype);
  }

  // [samples, classes, classes]: the share that each class takes from each other one, given those
  // of the first class of each pair.
  Value AsTournament(Value wins) const {
    Dims picks(classes_ * classes_, 2 * pairs());
    for (int64_t i = 0, pair = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j, ++pair) {
        picks[(i * classes_) + j] = pair;
        picks[(j * classes_) + i] = pairs() + pair;
      }
    }
    const Value shares = Pad(Concat({wins, 1 - wins}, 1), {0, 0}, {0, 1});
    return Reshape(PickAlong(shares, 1, picks), {SizeAt(wins, 0), classes_, classes_});
  }

  const Invocation& op_;
  int64_t classes_;
};

Values ExpandClassifier(const Invocation& op) {
  const Dims labels = op.Ints("classlabels_ints");
  if (op.Floats("support_vectors").empty()) {
    const Value scores = LinearScores(op, Samples(op), std::ssize(labels));
    return Classified(op, labels, scores, scores);
  }
  const ClassPairs pairs(op, std::ssize(labels));
  const Value decisions = pairs.Decisions(Samples(op));
  const Value votes = pairs.Votes(decisions);
  if (!op.Floats("prob_a").empty())
    return Classified(op, labels, votes, pairs.Probabilities(decisions));
  return Classified(op, labels, votes,
                    labels.size() == 2 ? Concat({-decisions, decisions}, 1) : decisions);
}

const bool kRegistered = RegisterOnnxOps({
    {"ai.onnx.ml.SVMRegressor", 1, "_ -> f32",
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho "
     "support_vectors",
     ExpandRegressor},
    {"ai.onnx.ml.SVMClassifier", 1, "_ -> i64, f32",
     "classlabels_ints coefficients kernel_params kernel_type post_transform prob_a prob_b rho "
     "support_vectors vectors_per_class",
     ExpandClassifier},
});

}  // namespace
}  // namespace sluice::onnx
