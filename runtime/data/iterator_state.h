#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/data/cursor.h"
#include "runtime/data/landmarks.h"

namespace sluice::data {

// An iterator in one session.
class IteratorState {
 public:
  bool is_initialized() const;
  // For the stages that it will be given.
  Landmarks& landmarks() { return landmarks_; }

  void Initialize(Stage stage, bool only_if_first);
  // Nothing at the end. A failure of the pipeline is thrown again by each call, until the iterator
  // is initialised or moved, so that no element is passed over in silence.
  std::optional<std::vector<Tensor>> Next();
  int64_t taken() const;

  Tensor Position() const;
  void SetPosition(const Tensor& position);

 private:
  // The use of the pipeline, for which a run may have to wait as long as for an element.
  class Turn;

  void Rewind();

  mutable std::mutex mutex_;
  std::condition_variable_any turn_ended_;
  bool is_in_use_ = false;
  // These three change under both the mutex and a turn.
  bool is_initialized_ = false;
  int64_t pass_ = 0;
  int64_t taken_ = 0;

  Landmarks landmarks_;
  Stage stage_;
  std::unique_ptr<Cursor> cursor_;
  std::exception_ptr failure_;
};

}  // namespace sluice::data
