#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "compiler/check/request.h"
#include "runtime/data/cursor.h"
#include "runtime/data/fingerprint.h"
#include "runtime/data/seek_index.h"
#include "runtime/data/session_services.h"

namespace sluice::data {

// Turns the description of a dataset into stages, each time that an iterator is initialised. It
// keeps what is costly: compiled functions, and arrays from files that have not changed.
class PipelineBuilder {
 public:
  explicit PipelineBuilder(SessionServices session) : session_(std::move(session)) {}

  // The stages refer to the builder and to `seek_index`. What decides their elements is added to
  // `fingerprint`.
  Stage Build(const Node& dataset, const std::vector<Request::Feed>& feeds, SeekIndex& seek_index,
              Fingerprint& fingerprint);

 private:
  class Assembly;
  struct Arrays {
    std::vector<std::pair<std::filesystem::file_time_type, uintmax_t>> stamps;  // Of each file.
    std::vector<Tensor> tensors;
  };

  CompiledFunction& FunctionOf(const Node& node);
  std::vector<Tensor> ArraysOf(const Node& node);

  SessionServices session_;
  std::mutex mutex_;
  std::map<const Node*, std::unique_ptr<CompiledFunction>> functions_;
  std::map<const Node*, Arrays> arrays_;
};

}  // namespace sluice::data
