// The stages that only choose, group and join elements.

#include "ops/primitives/threefry.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

// How many of `first`, `first + step`... lie below `end`.
int64_t CountBelow(int64_t end, int64_t first, int64_t step) {
  if (end == kEndless && first != kEndless) return kEndless;
  return end > first ? ((end - first - 1) / step) + 1 : 0;
}

class StrideCursor : public Cursor {
 public:
  StrideCursor(std::unique_ptr<Cursor> input, int64_t first, int64_t step, int64_t count)
      : input_(std::move(input)), first_(first), step_(step), count_(count) {}

 protected:
  bool Produce(Parts& element) override {
    if (position() == count_) return false;
    input_->SkipTo(IndexOf(position()));
    return input_->Next(element);
  }

  void Advance(int64_t target) override {
    target = std::min(target, count_);
    if (target == position()) return;
    const int64_t reached = input_->SkipTo(Plus(IndexOf(target - 1), 1));
    set_position(std::min(target, CountBelow(reached, first_, step_)));
  }

 private:
  int64_t IndexOf(int64_t position) const { return Plus(first_, Times(position, step_)); }

  std::unique_ptr<Cursor> input_;
  int64_t first_;
  int64_t step_;
  int64_t count_;
};

int64_t BatchesIn(int64_t elements, const Batching& batching) {
  return CountBelow(elements, batching.drop_remainder ? batching.size - 1 : 0, batching.size);
}

class BatchCursor : public Cursor {
 public:
  BatchCursor(std::unique_ptr<Cursor> input, Batching batching)
      : input_(std::move(input)), batching_(std::move(batching)) {}

 protected:
  bool Produce(Parts& element) override {
    const auto& [size, drop_remainder, fills] = batching_;
    for (Parts row; std::ssize(rows_) < size && input_->Next(row);)
      rows_.push_back(std::exchange(row, {}));
    if (rows_.empty() || (drop_remainder && std::ssize(rows_) < size)) return false;
    element = ToParts(fills.empty() ? Stack(rows_) : StackPadded(rows_, fills));
    rows_.clear();
    return true;
  }

  void Advance(int64_t target) override {
    rows_.clear();
    const int64_t reached = input_->SkipTo(Times(target, batching_.size));
    set_position(std::min(target, BatchesIn(reached, batching_)));
  }

 private:
  std::unique_ptr<Cursor> input_;
  Batching batching_;
  std::vector<Parts> rows_;
};

class ZipCursor : public Cursor {
 public:
  ZipCursor(const std::vector<Stage>& inputs, uint64_t pass) {
    for (const Stage& input : inputs) inputs_.push_back(input.Open(pass));
  }

 protected:
  bool Produce(Parts& element) override {
    for (const std::unique_ptr<Cursor>& input : inputs_) {
      if (input->position() > position()) continue;  // Taken before an interruption.
      Parts own;
      if (!input->Next(own)) return false;
      gathered_.insert(gathered_.end(), own.begin(), own.end());
    }
    element = std::exchange(gathered_, {});
    return true;
  }

  void Advance(int64_t target) override {
    gathered_.clear();
    for (const std::unique_ptr<Cursor>& input : inputs_)
      target = std::min(target, input->SkipTo(target));
    set_position(target);
  }

 private:
  std::vector<std::unique_ptr<Cursor>> inputs_;
  Parts gathered_;
};

class ConcatenationCursor : public Cursor {
 public:
  ConcatenationCursor(std::unique_ptr<Cursor> first, std::unique_ptr<Cursor> second)
      : first_(std::move(first)), second_(std::move(second)) {}

 protected:
  bool Produce(Parts& element) override { return first_->Next(element) || second_->Next(element); }
  void Advance(int64_t target) override {
    const int64_t reached = first_->SkipTo(target);
    set_position(reached + second_->SkipTo(target - reached));
  }

 private:
  std::unique_ptr<Cursor> first_;
  std::unique_ptr<Cursor> second_;
};

class RepeatCursor : public Cursor {
 public:
  RepeatCursor(Stage input, int64_t epochs, Logbook logbook, uint64_t pass)
      : input_(std::move(input)), epochs_(epochs), logbook_(logbook), pass_(pass) {}

 protected:
  bool Produce(Parts& element) override {
    for (; epoch_ < epochs_; EndEpoch()) {
      if (current().Next(element)) return true;
    }
    return false;
  }

  void Advance(int64_t target) override {
    if (const int64_t length = input_.length.value_or(0); length > 0) {
      const int64_t epoch = std::min(target / length, epochs_);
      JumpTo(epoch, epoch * length);
    } else if (const auto mark = logbook_.seek_index->Before(logbook_.stage, pass_, target)) {
      JumpTo(mark->upstream, mark->position);
    }
    for (; position() < target && epoch_ < epochs_; EndEpoch()) {
      set_position(start_ + current().SkipTo(target - start_));
      if (position() == target) return;
    }
  }

 private:
  Cursor& current() {
    if (!current_) current_ = input_.Open(Threefry(pass_, epoch_));
    return *current_;
  }

  void JumpTo(int64_t epoch, int64_t start) {
    if (epoch <= epoch_) return;
    current_.reset();
    epoch_ = epoch;
    start_ = start;
    set_position(start);
  }

  void EndEpoch() {
    // Nothing, repeated for ever, is nothing.
    const bool is_last = (position() == start_ && epochs_ == kEndless) || input_.length == 0;
    JumpTo(is_last ? epochs_ : epoch_ + 1, position());
    if (!input_.length && !is_last)
      logbook_.seek_index->Note(logbook_.stage, pass_, {epoch_, start_, epoch_});
  }

  Stage input_;
  int64_t epochs_;
  Logbook logbook_;
  uint64_t pass_;
  int64_t epoch_ = 0;
  int64_t start_ = 0;  // The position at which it began.
  std::unique_ptr<Cursor> current_;
};

}  // namespace

Stage Strided(Stage input, int64_t first, int64_t step, int64_t count) {
  std::optional<int64_t> length;
  if (input.length) length = std::min(count, CountBelow(*input.length, first, step));
  return {[=, input = std::move(input)](uint64_t pass) {
            return std::make_unique<StrideCursor>(input.Open(pass), first, step, count);
          },
          length};
}

Stage Batched(Stage input, const Batching& batching) {
  std::optional<int64_t> length;
  if (input.length) length = BatchesIn(*input.length, batching);
  return {[=, input = std::move(input)](uint64_t pass) {
            return std::make_unique<BatchCursor>(input.Open(pass), batching);
          },
          length};
}

Stage Zipped(std::vector<Stage> inputs) {
  // An empty optional is less than any other.
  const std::optional<int64_t> length = std::ranges::min(inputs, {}, &Stage::length).length;
  return {[inputs = std::move(inputs)](uint64_t pass) {
            return std::make_unique<ZipCursor>(inputs, pass);
          },
          length};
}

Stage Concatenated(Stage first, Stage second) {
  std::optional<int64_t> length;
  if (first.length && second.length) length = Plus(*first.length, *second.length);
  return {[first = std::move(first), second = std::move(second)](uint64_t pass) {
            return std::make_unique<ConcatenationCursor>(first.Open(pass), second.Open(pass));
          },
          length};
}

Stage Repeated(Stage input, int64_t epochs, Logbook logbook) {
  std::optional<int64_t> length;
  if (input.length) length = Times(*input.length, epochs);
  return {[=, input = std::move(input)](uint64_t pass) {
            return std::make_unique<RepeatCursor>(input, epochs, logbook, pass);
          },
          length};
}

}  // namespace sluice::data
