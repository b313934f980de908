// Smaller weights for a model that is only to be run.
//
//   absl::StatusOr<QuantizedModel> small = Quantize(session, WeightType::kInt4);
//   absl::Status saved = Save(small->graph, "small.sluice");

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/session/session.h"

namespace sluice {

// Bytes with a scale for each output, or nibbles with one for each 32 of an output's weights.
enum class WeightType : uint8_t { kInt8, kInt4 };

struct QuantizedModel {
  Graph graph;
  int64_t matrices = 0;  // Those that were quantised, and their sizes.
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
};

// A copy of the session's graph, with the variables' present values, whose matmuls have their
// weights rounded. It keeps the outputs, and the signatures that have no targets. Arithmetic stays
// in floats.
//
// A matrix stays as it is if it has under 4,096 elements, a depth that 16 does not divide, or an
// element that is not finite. It fails if that leaves none.
absl::StatusOr<QuantizedModel> Quantize(const Session& session, WeightType type);

}  // namespace sluice
