#include "runtime/train/summaries.h"

#include "ops/nn/optimizers.h"
#include "ops/nn/step_gradients.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "runtime/train/event_items.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kCountAttr("count");

const OpDef& kFirstImages = RegisterComposite(
    "FirstImages", {kCountAttr},
    [](const Inference& op) {
      if (op.Get(kCountAttr) < 1)
        Fail("invalid-argument", "at least 1 image must be shown, not %d", op.Get(kCountAttr));
      events::RequireImages(op[0]);
      return TensorType{op[0].dtype, WithDim(op[0].shape, 0, Dim())};
    },
    [](const Expansion& op) {
      Dims sizes = SizesOf(op[0]);
      sizes[0] = std::min(sizes[0], op.Get(kCountAttr));
      return primitive::Slice(op[0], Dims(sizes.size(), 0), Dims(sizes.size(), 1), sizes);
    });

}  // namespace

Summary ScalarSummary(std::string tag, Value value) {
  return {Summary::Kind::kScalar, std::move(tag), value};
}

Summary HistogramSummary(std::string tag, Value values) {
  return {Summary::Kind::kHistogram, std::move(tag), values};
}

Summary ImageSummary(std::string tag, Value images, int64_t count, Location location) {
  return {Summary::Kind::kImages, std::move(tag),
          Apply(kFirstImages, {images}, {{kCountAttr, count}}, location)};
}

std::vector<Summary> GradientNormSummaries(Effect step, Location location) {
  std::vector<Summary> summaries;
  std::vector<Value> norms;
  for (const auto& [variable, gradient] : nn::GradientsOf(step)) {
    norms.push_back(GlobalNorm({gradient}, location));
    summaries.push_back(ScalarSummary("gradient_norm/" + variable.name(), norms.back()));
  }
  if (!norms.empty())
    summaries.push_back(ScalarSummary("gradient_norm", GlobalNorm(norms, location)));
  return summaries;
}

}  // namespace sluice
