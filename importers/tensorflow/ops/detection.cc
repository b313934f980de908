// Non-maximum suppression. All but its plain form are worked out eagerly, from the data of each
// run.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/elements.h"
#include "core/selection.h"
#include "core/support/selectors.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/complex/transforms.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/selection_by_data.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

double Number(const Expansion& op, size_t input) {
  return Elements<double>(op.Known(OfRank(op[input], 0, "a limit or a threshold")))[0];
}

struct Suppression {
  double most;
  double max_overlap;
  double min_score;
};

// One class's boxes that no better one overlaps too much; the best first.
Dims SuppressOnHost(const std::vector<float>& boxes, const std::vector<float>& scores,
                    const Suppression& rules) {
  const auto [count, rows] =
      Select(support::Selector::kSuppress,
             std::array{Tensor::Vector<int64_t>({1, 1, std::ssize(scores), 0}),
                        Tensor::Vector(boxes), Tensor::Vector(scores),
                        Tensor::Vector<double>({rules.most, rules.max_overlap, rules.min_score})});
  Dims kept(count);
  for (int64_t i = 0; i < count; ++i) kept[i] = rows.data<int64_t>()[(3 * i) + 2];
  return kept;
}

Suppression RulesOf(double most, double max_overlap, double min_score) {
  if (most < 0 || std::clamp(max_overlap, 0.0, 1.0) != max_overlap)
    Fail("invalid-argument", "cannot keep %g boxes that overlap by at most %g", most, max_overlap);
  return {.most = most, .max_overlap = max_overlap, .min_score = min_score};
}

// Takes the best box, lets `rescore` lower each other's score for it, and so on.
Dims TakeBestInTurn(std::vector<float>& scores, const Suppression& rules,
                    const std::function<float(int64_t taken, int64_t other)>& rescore) {
  Dims candidates = AxisRange(0, std::ssize(scores));
  Dims selected;
  while (static_cast<double>(selected.size()) < rules.most) {
    std::erase_if(candidates, [&](int64_t i) { return !(scores[i] > rules.min_score); });
    if (candidates.empty()) break;
    const auto best =
        std::ranges::max_element(candidates, {}, [&](int64_t i) { return scores[i]; });
    selected.push_back(*best);
    candidates.erase(best);
    for (const int64_t other : candidates) scores[other] = rescore(selected.back(), other);
  }
  return selected;
}

std::vector<float> KnownFloats(const Expansion& op, Value value) {
  const Tensor known = op.Known(Cast(value, kF32));
  return {known.data<float>().begin(), known.data<float>().end()};
}

Value ExpandPlainSuppression(const Expansion& op) {
  const auto limit = [&](size_t input) {
    return input < op.inputs.size() ? OfRank(op[input], 0, "a limit or a threshold") : Value();
  };
  const Value most = limit(2);
  const Value max_overlap =
      op.inputs.size() > 3 ? limit(3) : op.Constant(op.attributes.GetOr("iou_threshold", 0.5));
  primitive::Assert(
      (most >= 0) & (max_overlap >= 0) & (max_overlap <= 1), "invalid-argument",
      "the number of boxes to keep is negative, or their overlap is not between 0 and 1",
      {most, max_overlap});
  OfSizes(op[0], {SizeAt(OfRank(op[1], 1, "the scores"), 0), 4}, "the boxes");
  return Cast(SuppressOverlapsOfOneClass(op, op[0], op[1], {most, max_overlap, limit(4)}), kI32);
}

// The boxes that are kept, their scores and their count. Each version has more inputs than the
// last.
Values ExpandSuppression(const Expansion& op) {
  std::vector<float> scores = KnownFloats(op, OfRank(op[1], 1, "the scores"));
  const std::vector<float> boxes =
      KnownFloats(op, OfSizes(op[0], {std::ssize(scores), 4}, "the boxes"));
  const Suppression rules = RulesOf(Number(op, 2), Number(op, 3), Number(op, 4));
  const float sigma = op.inputs.size() > 5 ? static_cast<float>(Number(op, 5)) : 0;
  if (sigma < 0) Fail("invalid-argument", "`soft_nms_sigma` cannot be %g", sigma);
  const auto softened = [&](int64_t taken, int64_t other) {
    const float overlap = support::OverlapOf(&boxes[4 * taken], &boxes[4 * other]);
    return scores[other] * std::exp(-0.5F / sigma * overlap * overlap);
  };
  const Dims kept =
      sigma > 0 ? TakeBestInTurn(scores, rules, softened) : SuppressOnHost(boxes, scores, rules);
  std::vector<float> kept_scores;
  for (const int64_t i : kept) kept_scores.push_back(scores[i]);

  const bool pads = op.attributes.GetOr("pad_to_max_output_size", false);
  const auto padded = [&](const Tensor& vector) {
    return Pad(op.Constant(vector), {0},
               {pads ? static_cast<int64_t>(rules.most) - vector.size() : 0});
  };
  Values results = padded(Tensor::Vector(kept).Cast(kI32));
  if (op.inputs.size() > 5)
    results.push_back(padded(Tensor::Vector(kept_scores).Cast(op[1].dtype())));
  results.push_back(op.Constant(static_cast<int32_t>(kept.size())));
  return results;
}

Value ExpandWithOverlaps(const Expansion& op) {
  std::vector<float> scores = KnownFloats(op, OfRank(op[1], 1, "the scores"));
  const int64_t count = std::ssize(scores);
  const std::vector<float> overlaps =
      KnownFloats(op, OfSizes(op[0], {count, count}, "the overlaps"));
  const double most_overlap = Number(op, 3);
  const Dims kept = TakeBestInTurn(scores, RulesOf(Number(op, 2), 0, Number(op, 4)),
                                   [&](int64_t taken, int64_t other) {
                                     return overlaps[(other * count) + taken] > most_overlap
                                                ? -std::numeric_limits<float>::infinity()
                                                : scores[other];
                                   });
  return op.Constant(Tensor::Vector(kept).Cast(kI32));
}

struct Detection {
  std::array<float, 4> box;
  float score;
  float label;
};

// The best first, for one image's boxes [count, 1 or classes, 4] and scores [count, classes].
std::vector<Detection> Detect(std::span<const float> boxes, std::span<const float> scores,
                              int64_t classes, const Suppression& rules) {
  const bool shares_boxes = boxes.size() < 4 * scores.size();
  std::vector<Detection> detections;
  for (int64_t label = 0; label < classes; ++label) {
    std::vector<float> own_boxes;
    std::vector<float> own_scores;
    for (int64_t i = label; i < std::ssize(scores); i += classes) {
      std::ranges::copy(boxes.subspan(4 * (shares_boxes ? i / classes : i), 4),
                        std::back_inserter(own_boxes));
      own_scores.push_back(scores[i]);
    }
    for (const int64_t i : SuppressOnHost(own_boxes, own_scores, rules)) {
      Detection& detection =
          detections.emplace_back(Detection{{}, own_scores[i], static_cast<float>(label)});
      std::copy_n(&own_boxes[4 * i], 4, detection.box.begin());
    }
  }
  std::ranges::sort(detections, {},
                    [](const Detection& d) { return std::tuple(-d.score, d.label, d.box); });
  return detections;
}

Values ExpandCombined(const Expansion& op) {
  const Dims sizes = SizesOf(OfRank(op[1], 3, "the scores"));
  const int64_t batch = sizes[0];
  const int64_t kinds = op[0].shape()[2] == Dim(1) ? 1 : sizes[2];
  const std::vector<float> boxes =
      KnownFloats(op, OfSizes(op[0], {batch, sizes[1], kinds, 4}, "the boxes"));
  const std::vector<float> scores = KnownFloats(op, op[1]);
  const Suppression rules = RulesOf(Number(op, 2), Number(op, 4), Number(op, 5));
  int64_t room = KnownInteger(op, 3, "the total size");
  if (op.attributes.GetOr("pad_per_class", false))
    room = std::min(room, static_cast<int64_t>(rules.most) * sizes[2]);
  CheckTableSize({batch, room});

  std::vector<float> rows(batch * room * 6);  // A box, its score and its class.
  std::vector<int32_t> counts;
  for (int64_t image = 0; image < batch; ++image) {
    const auto own = [&](const std::vector<float>& all) {
      return std::span(all).subspan(image * all.size() / batch, all.size() / batch);
    };
    const std::vector<Detection> found = Detect(own(boxes), own(scores), sizes[2], rules);
    counts.push_back(static_cast<int32_t>(std::min(std::ssize(found), room)));
    auto next = rows.begin() + (image * room * 6);
    for (const auto& [box, score, label] : std::span(found).first(counts.back()))
      next = std::ranges::copy(std::array{box[0], box[1], box[2], box[3], score, label}, next).out;
  }
  const Value table = op.Constant(Tensor::Of({batch, room, 6}, rows));
  const Value corners = Slice(table, 2, {0, 4});
  return std::vector{op.attributes.GetOr("clip_boxes", true) ? Clip(corners, 0, 1) : corners,
                     Squeeze(Slice(table, 2, {4, 5}), {2}), Squeeze(Slice(table, 2, {5, 6}), {2}),
                     op.Constant(Tensor::Vector(counts))};
}

const bool kRegistered = RegisterTensorFlowOps({
    {"NonMaxSuppression", "f32, f32, i32 -> i32", ExpandPlainSuppression},
    {"NonMaxSuppressionV2", "T=f32, T=f32, i32, T_threshold=f32 -> i32", ExpandPlainSuppression},
    {"NonMaxSuppressionV3", "T=f32, T=f32, i32, T_threshold=f32, T_threshold=f32 -> i32",
     ExpandPlainSuppression},
    {"NonMaxSuppressionV4",
     "T, T, i32, T_threshold, T_threshold -> selected_indices:i32, valid_outputs:i32",
     ExpandSuppression},
    {"NonMaxSuppressionV5",
     "T, T, i32, T, T, T -> selected_indices:i32, selected_scores:T, valid_outputs:i32",
     ExpandSuppression},
    {"NonMaxSuppressionWithOverlaps", "f32, f32, i32, f32, f32 -> i32", ExpandWithOverlaps},
    {"CombinedNonMaxSuppression",
     "f32, f32, i32, i32, f32, f32 -> nmsed_boxes:f32, nmsed_scores:f32, nmsed_classes:f32, "
     "valid_detections:i32",
     ExpandCombined},
});

}  // namespace
}  // namespace sluice::tensorflow
