#include "runtime/data/iterator_state.h"

#include "core/interruption.h"

namespace sluice::data {
namespace {

// A position is this, the pass, how many elements were taken, and then the landmarks.
constexpr int64_t kPositionFormat = 1;
constexpr size_t kNumbersBeforeMarks = 3;

}  // namespace

class IteratorState::Turn {
 public:
  explicit Turn(IteratorState& state) : state_(state) {
    std::unique_lock lock(state.mutex_);
    Interruption::Wait(state.turn_ended_, lock, [&] { return !state.is_in_use_; });
    state.is_in_use_ = true;
  }
  ~Turn() {
    const std::scoped_lock lock(state_.mutex_);
    state_.is_in_use_ = false;
    state_.turn_ended_.notify_all();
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
  return taken_;
}

void IteratorState::Rewind() {
  cursor_.reset();
  failure_ = nullptr;
}

void IteratorState::Initialize(Stage stage, bool only_if_first) {
  const Turn turn(*this);
  if (is_initialized_ && only_if_first) return;
  Rewind();
  stage_ = std::move(stage);
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_initialized_, true)) return;  // It keeps a position that was set.
  pass_ = Plus(pass_, 1);
  taken_ = 0;
  landmarks_.Assign({});
}

std::optional<std::vector<Tensor>> IteratorState::Next() {
  const Turn turn(*this);
  if (failure_) std::rethrow_exception(failure_);
  Parts element;
  try {
    if (!cursor_) cursor_ = stage_.Open(pass_);
    cursor_->SkipTo(taken_);
    if (!cursor_->Next(element)) return std::nullopt;
  } catch (const Error& error) {
    if (!Interruption::IsCauseOf(error)) failure_ = std::current_exception();
    throw;
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  {
    const std::scoped_lock lock(mutex_);
    ++taken_;
  }
  return ToTensors(element);
}

Tensor IteratorState::Position() const {
  const std::scoped_lock lock(mutex_);
  std::vector<int64_t> numbers = {kPositionFormat, pass_, taken_};
  landmarks_.AppendTo(numbers);
  return Tensor::Vector(numbers);
}

void IteratorState::SetPosition(const Tensor& position) {
  const bool is_vector = position.dtype() == kI64 && position.rank() == 1;
  const std::span numbers = is_vector ? position.data<int64_t>() : std::span<const int64_t>();
  if (numbers.size() % Landmarks::kNumbersPerMark != kNumbersBeforeMarks ||
      numbers[0] != kPositionFormat || numbers[1] < 0 || numbers[2] < 0 || numbers[2] == kEndless) {
    Fail("invalid-argument", "this %s is not a position that `GetPosition` gave",
         ToString(position.type()));
  }
  const Turn turn(*this);
  Rewind();
  const std::scoped_lock lock(mutex_);
  pass_ = numbers[1];
  taken_ = numbers[2];
  landmarks_.Assign(numbers.subspan(kNumbersBeforeMarks));
}

}  // namespace sluice::data
