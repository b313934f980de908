// Adaptation in pixel space, after Bousmalis et al., "Unsupervised pixel-level domain adaptation
// with generative adversarial networks". A generator repaints labelled source images until a
// discriminator takes them for the unlabelled target's, and a classifier learns from the result.

#pragma once

#include "sluice/sluice.h"

namespace example {

inline constexpr int64_t kBatch = 64;

// Images are f32[count, 28, 28, 3], from 0 to 1. These are the placeholders of both models below.
struct Inputs {
  explicit Inputs(sluice::Graph& graph);

  sluice::Value source;  // A batch of them.
  sluice::Value labels;  // Of those, as i32.
  sluice::Value target;  // Another batch.
  sluice::Value test;    // Any number.
  sluice::Value test_labels;
};

struct AdaptedModel {
  sluice::Value repainted;
  sluice::Value classifier_loss;
  sluice::Effect generator_step;  // Trains the scope "generator".
  sluice::Effect critic_step;     // Trains "critic": the discriminator and the classifier.
  sluice::Metric accuracy;
};
AdaptedModel BuildAdaptedModel(const Inputs& inputs, int steps);

// The same classifier, in the scope "baseline", trained on the source as it is.
struct SourceOnlyModel {
  sluice::Effect step;
  sluice::Metric accuracy;
};
SourceOnlyModel BuildSourceOnlyModel(const Inputs& inputs);

}  // namespace example
