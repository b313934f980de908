// Figures for TensorBoard.
//
//   absl::StatusOr<SummaryWriter> writer = SummaryWriter::Open("logs");
//   absl::Status written = writer->Scalar("loss", step, loss);
//
// An `Estimator` takes a list of `Summary`, and writes them by itself.

#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontend/value.h"

namespace sluice {

// A value of the graph, and how to show it.
struct Summary {
  enum class Kind : uint8_t { kScalar, kHistogram, kImages };

  Kind kind;
  std::string tag;
  Value value;
};

Summary ScalarSummary(std::string tag, Value value);
Summary HistogramSummary(std::string tag, Value values);
// The first `count` of a batch. See `SummaryWriter::Images`.
Summary ImageSummary(std::string tag, Value images, int64_t count = 3,
                     Location location = Location::current());
// The norms of the gradients that a training step applies, before any clipping: "gradient_norm" of
// all together, and "gradient_norm/VARIABLE" of each.
std::vector<Summary> GradientNormSummaries(Effect step, Location location = Location::current());

// Appends to an event file of its own. Each event is handed to the system at once, so a process
// that is killed loses none. Any number of threads may use it, and copies are the same writer.
class SummaryWriter {
 public:
  // Makes the folder if need be.
  static absl::StatusOr<SummaryWriter> Open(const std::filesystem::path& folder);

  absl::Status Scalar(const std::string& tag, int64_t step, double value) const;
  // Of the finite elements.
  absl::Status Histogram(const std::string& tag, int64_t step, const Tensor& values) const;
  // [batch, height, width], perhaps with a last axis of 1, 3 or 4 channels; u8, or floats from 0
  // to 1. An image with floats beyond that is scaled to fit.
  absl::Status Images(const std::string& tag, int64_t step, const Tensor& images) const;
  // One of those three, for the fetched value of a summary.
  absl::Status Write(const Summary& summary, int64_t step, const Tensor& value) const;

  // Has TensorBoard forget what the folder says of `step` and later, as those steps will be redone.
  absl::Status RestartAt(int64_t step) const;

 private:
  class File;
  explicit SummaryWriter(std::shared_ptr<File> file) : file_(std::move(file)) {}

  std::shared_ptr<File> file_;
};

}  // namespace sluice
