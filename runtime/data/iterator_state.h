#pragma once

#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/concurrency/condition.h"
#include "runtime/data/cursor.h"
#include "runtime/data/fingerprint.h"
#include "runtime/data/saved_state.h"
#include "runtime/data/seek_index.h"
#include "runtime/data/transaction.h"

namespace sluice::data {

// An iterator in one session.
class IteratorState final : public Lender {
 public:
  bool is_initialized() const;
  // For the stages that it will be given.
  SeekIndex& seek_index() { return seek_index_; }

  void Initialize(Stage stage, std::shared_ptr<Fingerprint> fingerprint, bool only_if_first);
  // Nothing at the end. A failure of the pipeline is thrown again by each call, until the iterator
  // is initialised or moved, so that no element is passed over in silence.
  std::optional<std::vector<Tensor>> Next(Transaction& borrower);
  // The index of the element that comes next.
  int64_t taken() const;

  Tensor Position() const;
  void SetPosition(const Tensor& position) { Restore({position}); }

  SavedIterator Save() const;
  // Throws, with nothing changed, exactly if `Check` does.
  void Restore(const SavedIterator& saved);
  static void Check(const SavedIterator& saved);

  // In a forked child. The pipeline starts again where it was.
  void ForgetOtherThreads();

  void EndLoan(int64_t loan, bool is_used) override;

 private:
  // The use of the pipeline, for which a run may have to wait as long as for an element.
  class Turn;

  struct Element {
    int64_t index;
    std::optional<Parts> parts;  // Without them, it has to be read from the pipeline.
  };

  // These need a turn.
  void Rewind();
  bool Read(Element& element);
  bool IsPositionOfThisData();
  void StartOver(const std::string& reason);

  // These need the mutex.
  int64_t NextIndex() const { return returned_.empty() ? taken_ : returned_.begin()->first; }
  Tensor PositionAt(int64_t index) const;
  void MoveTo(const SavedIterator& saved, int64_t index, std::span<const int64_t> seek_index);

  mutable std::mutex mutex_;
  Condition turn_ended_;
  bool is_in_use_ = false;
  std::map<int64_t, Element> lent_;                   // By loan.
  std::map<int64_t, std::optional<Parts>> returned_;  // By index. They come before `taken_`.
  // These change under both the mutex and a turn.
  bool is_initialized_ = false;
  int64_t pass_ = 0;
  int64_t taken_ = 0;
  std::shared_ptr<Fingerprint> fingerprint_;
  std::vector<int64_t> expected_;  // A restored fingerprint, until it has been compared.

  std::function<void(const std::string&)> on_other_data_;
  std::optional<Fingerprint::Comparison> comparison_;
  SeekIndex seek_index_;
  Stage stage_;
  std::unique_ptr<Cursor> cursor_;
  std::exception_ptr failure_;
};

}  // namespace sluice::data
