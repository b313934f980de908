#include "ops/primitives/threefry.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

constexpr int64_t kElementsPerMark = 128;

// Keeps an element until its function has returned, which an interruption may put off.
class FunctionCursor : public Cursor {
 public:
  FunctionCursor(const Stage& input, Function function, uint64_t pass)
      : input_(input.Open(pass)), function_(std::move(function)), pass_(pass) {}

 protected:
  // The next element and the function's results for it. False at the end.
  bool Apply(Parts& element, std::vector<Tensor>& results) {
    is_holding_ = is_holding_ || input_->Next(held_);
    if (!is_holding_) return false;
    results = function_(held_, Threefry(~pass_, input_->position()));
    element = std::exchange(held_, {});
    is_holding_ = false;
    return true;
  }

  int64_t SkipInputTo(int64_t target) {
    is_holding_ = false;
    return input_->SkipTo(target);
  }
  int64_t input_position() const { return input_->position(); }
  uint64_t pass() const { return pass_; }

 private:
  std::unique_ptr<Cursor> input_;
  Function function_;
  uint64_t pass_;
  Parts held_;
  bool is_holding_ = false;
};

class MapCursor : public FunctionCursor {
 public:
  using FunctionCursor::FunctionCursor;

 protected:
  bool Produce(Parts& element) override {
    std::vector<Tensor> results;
    if (!Apply(element, results)) return false;
    element = ToParts(std::move(results));
    return true;
  }
  void Advance(int64_t target) override { set_position(SkipInputTo(target)); }
};

class FilterCursor : public FunctionCursor {
 public:
  FilterCursor(const Stage& input, Function predicate, Logbook logbook, uint64_t pass)
      : FunctionCursor(input, std::move(predicate), pass), logbook_(logbook) {}

 protected:
  bool Produce(Parts& element) override {
    for (std::vector<Tensor> answer; Apply(element, answer);) {
      if (answer.size() != 1 || answer[0].type() != TensorType{kBool, {}})
        Fail("type-mismatch", "a filter's function must give one scalar bool");
      if (!answer[0].item<bool>()) continue;
      if (const int64_t given = position() + 1; given % kElementsPerMark == 0) {
        logbook_.seek_index->Note(logbook_.stage, pass(),
                                  {given / kElementsPerMark, given, input_position()});
      }
      return true;
    }
    return false;
  }

  void Advance(int64_t target) override {
    if (target / kElementsPerMark > position() / kElementsPerMark) {
      const auto mark = logbook_.seek_index->Before(logbook_.stage, pass(), target);
      if (mark && mark->position > position()) {
        SkipInputTo(mark->upstream);
        set_position(mark->position);
      }
    }
    Cursor::Advance(target);
  }

 private:
  Logbook logbook_;
};

}  // namespace

Stage Mapped(Stage input, Function function) {
  const std::optional<int64_t> length = input.length;
  return {[input = std::move(input), function = std::move(function)](uint64_t pass) {
            return std::make_unique<MapCursor>(input, function, pass);
          },
          length};
}

Stage Filtered(Stage input, Function predicate, Logbook logbook) {
  return {[=, input = std::move(input), predicate = std::move(predicate)](uint64_t pass) {
    return std::make_unique<FilterCursor>(input, predicate, logbook, pass);
  }};
}

}  // namespace sluice::data
