// Sluice's one public header.
//
//   sluice::Graph graph;
//   sluice::Value x = graph.Placeholder("x", sluice::kF32, {"batch", 3});
//   sluice::Value y = Softmax(MatMul(x, weights) + bias);
//
//   sluice::Session session(graph);
//   absl::StatusOr<sluice::Fetched> out = session.Run({{x, rows}}, {y});

#pragma once

// IWYU pragma: begin_exports
#include "api/fine_tuning.h"
#include "api/load.h"
#include "api/save.h"
#include "api/summary.h"
#include "api/view/view.h"
#include "core/diagnostic.h"
#include "core/dtype.h"
#include "core/io/files.h"
#include "core/io/idx.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "frontend/control_flow.h"
#include "frontend/effects.h"
#include "frontend/graph.h"
#include "frontend/signature.h"
#include "frontend/value.h"
#include "frontend/variable.h"
#include "ops/activations.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/convolution.h"
#include "ops/data/dataset.h"
#include "ops/data/features.h"
#include "ops/data/file_formats.h"
#include "ops/data/iterator.h"
#include "ops/data/queue.h"
#include "ops/debugging.h"
#include "ops/einsum.h"
#include "ops/ensure_shape.h"
#include "ops/gradients.h"
#include "ops/image.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/matmul.h"
#include "ops/nn/activation.h"
#include "ops/nn/attention.h"
#include "ops/nn/initializers.h"
#include "ops/nn/layers.h"
#include "ops/nn/losses.h"
#include "ops/nn/metrics.h"
#include "ops/nn/optimizers.h"
#include "ops/nn/recurrent.h"
#include "ops/nn/schedules.h"
#include "ops/nn/sub_models.h"
#include "ops/nn/variable_list.h"
#include "ops/normalization.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/sorting.h"
#include "runtime/callable.h"
#include "runtime/data/queue_runner.h"
#include "runtime/run_options.h"
#include "runtime/session.h"
// IWYU pragma: end_exports
