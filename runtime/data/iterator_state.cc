#include "runtime/data/iterator_state.h"

#include <algorithm>

#include "core/concurrency/interruption.h"

namespace sluice::data {
namespace {

// A position is this, the pass, how many elements were taken, and then the seek index.
constexpr int64_t kPositionFormat = 1;
constexpr size_t kNumbersBeforeMarks = 3;

// A loop may take a whole dataset in one run. Loans beyond these keep only their index.
constexpr size_t kMaxLoansInMemory = 64;

}  // namespace

class IteratorState::Turn {
 public:
  explicit Turn(IteratorState& state) : state_(state) {
    std::unique_lock lock(state.mutex_);
    state.turn_ended_.WaitIdly(lock, [&] { return !state.is_in_use_; });
    state.is_in_use_ = true;
  }
  ~Turn() {
    const std::scoped_lock lock(state_.mutex_);
    state_.is_in_use_ = false;
    state_.turn_ended_.NotifyAll();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  IteratorState& state_;
};

bool IteratorState::is_initialized() const {
  const std::scoped_lock lock(mutex_);
  return is_initialized_;
}

int64_t IteratorState::taken() const {
  const std::scoped_lock lock(mutex_);
  return NextIndex();
}

void IteratorState::Rewind() {
  cursor_.reset();
  comparison_.reset();
  failure_ = nullptr;
}

void IteratorState::MoveTo(const SavedIterator& saved, int64_t index,
                           std::span<const int64_t> seek_index) {
  taken_ = index;
  lent_.clear();
  returned_.clear();
  for (const int64_t unused : saved.unused) returned_[unused] = std::nullopt;
  seek_index_.Assign(seek_index);
  expected_ = saved.fingerprint;
  on_other_data_ = saved.on_other_data;
}

void IteratorState::Initialize(Stage stage, std::shared_ptr<Fingerprint> fingerprint,
                               bool only_if_first) {
  const Turn turn(*this);
  if (is_initialized_ && only_if_first) return;
  Rewind();
  stage_ = std::move(stage);
  const std::scoped_lock lock(mutex_);
  fingerprint_ = std::move(fingerprint);
  if (!std::exchange(is_initialized_, true)) return;  // It keeps a position that was set.
  pass_ = Plus(pass_, 1);
  MoveTo({}, 0, {});
}

bool IteratorState::IsPositionOfThisData() {
  if (expected_.empty()) return true;
  if (!comparison_) comparison_.emplace(*fingerprint_, expected_);
  if (!comparison_->Finish()) return false;
  comparison_.reset();
  const std::scoped_lock lock(mutex_);
  expected_.clear();
  return true;
}

void IteratorState::StartOver(const std::string& reason) {
  if (!on_other_data_) Fail("invalid-argument", "the iterator's position %s", reason);
  if (taken_ > 0) on_other_data_(reason);
  Rewind();
  const std::scoped_lock lock(mutex_);
  pass_ = 0;
  MoveTo({}, 0, {});
}

// It changes the index if the iterator has to start over.
bool IteratorState::Read(Element& element) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (!IsPositionOfThisData()) {
      StartOver("is of other data or of another order");
      element.index = 0;
    }
    if (!cursor_ || cursor_->position() > element.index) cursor_ = stage_.Open(pass_);
    if (const int64_t length = cursor_->SkipTo(element.index); length < element.index) {
      StartOver(absl::StrFormat("is after %s, and this dataset has only %d",
                                CountOf(element.index, "element"), length));
      element.index = 0;
      cursor_ = stage_.Open(pass_);
    }
    return cursor_->Next(element.parts.emplace());
  } catch (const Error& error) {
    if (!Interruption::IsCauseOf(error)) failure_ = std::current_exception();
    throw;
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

std::optional<std::vector<Tensor>> IteratorState::Next(Transaction& borrower) {
  const Turn turn(*this);
  std::unique_lock lock(mutex_);
  Element element = {NextIndex(), returned_.empty() ? std::nullopt : returned_.begin()->second};
  lock.unlock();
  if (!element.parts && !Read(element)) return std::nullopt;
  std::vector<Tensor> tensors = ToTensors(element.parts.value());

  lock.lock();
  if (returned_.erase(element.index) == 0) ++taken_;
  if (lent_.size() >= kMaxLoansInMemory) element.parts.reset();
  lent_.emplace(LendTo(borrower), std::move(element));
  return tensors;
}

void IteratorState::ForgetOtherThreads() {
  is_in_use_ = false;
  // Its threads are gone, so it cannot be destroyed, and its files' offsets are the parent's too.
  std::ignore = cursor_.release();
  comparison_.reset();
}

void IteratorState::EndLoan(int64_t loan, bool is_used) {
  const std::scoped_lock lock(mutex_);
  const auto entry = lent_.extract(loan);
  if (entry && !is_used) returned_[entry.mapped().index] = std::move(entry.mapped().parts);
}

Tensor IteratorState::PositionAt(int64_t index) const {
  std::vector<int64_t> numbers = {kPositionFormat, pass_, index};
  seek_index_.AppendTo(numbers);
  return Tensor::Vector(numbers);
}

Tensor IteratorState::Position() const {
  const std::scoped_lock lock(mutex_);
  return PositionAt(NextIndex());
}

SavedIterator IteratorState::Save() const {
  std::unique_lock lock(mutex_);
  SavedIterator saved = {.position = PositionAt(taken_), .fingerprint = expected_};
  for (const auto& [index, parts] : returned_) saved.unused.push_back(index);
  for (const auto& [loan, element] : lent_) saved.unused.push_back(element.index);
  const std::shared_ptr<Fingerprint> fingerprint = expected_.empty() ? fingerprint_ : nullptr;
  lock.unlock();
  if (fingerprint) saved.fingerprint = fingerprint->Numbers();
  return saved;
}

void IteratorState::Check(const SavedIterator& saved) {
  const Tensor& position = saved.position;
  const bool is_vector = position.dtype() == kI64 && position.rank() == 1;
  const std::span numbers = is_vector ? position.data<int64_t>() : std::span<const int64_t>();
  const auto is_before = [&](int64_t index) { return index >= 0 && index < numbers[2]; };
  if (numbers.size() % SeekIndex::kNumbersPerMark != kNumbersBeforeMarks ||
      numbers[0] != kPositionFormat || numbers[1] < 0 || numbers[2] < 0 || numbers[2] == kEndless ||
      !std::ranges::all_of(saved.unused, is_before)) {
    Fail("invalid-argument", "this %s is not a position that `GetPosition` gave",
         ToString(position.type()));
  }
}

void IteratorState::Restore(const SavedIterator& saved) {
  Check(saved);
  const std::span numbers = saved.position.data<int64_t>();
  const Turn turn(*this);
  Rewind();
  const std::scoped_lock lock(mutex_);
  pass_ = numbers[1];
  MoveTo(saved, numbers[2], numbers.subspan(kNumbersBeforeMarks));
  NoteRestore();
}

}  // namespace sluice::data
