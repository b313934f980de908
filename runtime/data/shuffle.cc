// Step t gives the element in a slot that depends only on the key and on t. The next input takes
// its place, or when there is none, the element in the last slot. So which inputs the buffer holds
// at any step can be worked out with no data, and only those have to be read to start there.

#include <algorithm>
#include <numeric>

#include "ops/primitives/threefry.h"
#include "runtime/data/element_slots.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

size_t SlotAt(uint64_t key, int64_t step, size_t slots) { return Threefry(key, step) % slots; }

void RemoveSlot(std::vector<int64_t>& slots, size_t slot) {
  std::swap(slots[slot], slots.back());
  slots.pop_back();
}

// The input in each slot before a step, of `length` inputs in all.
std::vector<int64_t> ContentsAt(uint64_t key, int64_t step, int64_t slots, int64_t length) {
  slots = std::min(slots, length);
  std::vector<int64_t> inputs(slots);
  std::iota(inputs.begin(), inputs.end(), 0);
  // Going back, all the slots have been seen after about n log n steps.
  const int64_t refills = std::min(step, length - slots);
  int64_t unseen = slots;
  for (int64_t t = refills; t-- > 0 && unseen > 0;) {
    int64_t& input = inputs[SlotAt(key, t, slots)];
    if (input >= slots) continue;
    input = slots + t;
    --unseen;
  }
  for (int64_t t = refills; t < step; ++t) RemoveSlot(inputs, SlotAt(key, t, inputs.size()));
  return inputs;
}

class ShuffleCursor : public Cursor {
 public:
  ShuffleCursor(Stage stage, int64_t slots, uint64_t key, uint64_t pass)
      : stage_(std::move(stage)),
        slots_(slots),
        key_(key),
        pass_(pass),
        input_(stage_.Open(pass)) {}

 protected:
  bool Produce(Parts& element) override {
    Parts next;
    if (emptied_)
      input_->Next(next) ? buffer_.Put(*emptied_, std::exchange(next, {}))
                         : buffer_.Remove(*emptied_);
    emptied_.reset();
    while (std::ssize(buffer_) < slots_ && input_->Next(next))
      buffer_.Append(std::exchange(next, {}));
    if (buffer_.size() == 0) return false;
    emptied_ = SlotAt(key_, position(), buffer_.size());
    element = buffer_.Take(*emptied_);
    return true;
  }

  void Advance(int64_t target) override {
    if (input_->position() > 0 || (!stage_.length && target <= slots_))
      return Cursor::Advance(target);
    // If the input turns out to end before the last that is wanted, its length is then known.
    std::optional<int64_t> length = stage_.length.value_or(kEndless);
    while (length) length = StartAt(target, *length);
  }

 private:
  // Changes nothing unless it succeeds. If the input is shorter than was thought, gives its length.
  std::optional<int64_t> StartAt(int64_t step, int64_t length) {
    if (step >= length) {
      input_ = Range(0, 0, 1, kI64).Open(pass_);  // Nothing is left.
      set_position(length);
      return std::nullopt;
    }
    const std::vector<int64_t> inputs = ContentsAt(key_, step, slots_, length);
    std::vector<size_t> order(inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t slot) { return inputs[slot]; });
    std::unique_ptr<Cursor> input = stage_.Open(pass_);
    ElementSlots buffer(inputs.size());
    for (const size_t slot : order) {
      input->SkipTo(inputs[slot]);
      Parts element;
      if (!input->Next(element)) return input->position();
      buffer.Put(slot, std::move(element));
    }
    input->SkipTo(std::min(Plus(slots_, step), length));
    input_ = std::move(input);
    buffer_ = std::move(buffer);
    set_position(step);
    return std::nullopt;
  }

  Stage stage_;
  int64_t slots_;
  uint64_t key_;
  uint64_t pass_;
  std::unique_ptr<Cursor> input_;
  ElementSlots buffer_;
  std::optional<size_t> emptied_;  // It is filled only when another element is asked for.
};

}  // namespace

Stage Shuffled(Stage input, int64_t buffer_size, uint64_t seed, bool reshuffle) {
  const std::optional<int64_t> length = input.length;
  return {[=, input = std::move(input)](uint64_t pass) {
            return std::make_unique<ShuffleCursor>(input, buffer_size,
                                                   Threefry(seed, reshuffle ? pass : 0), pass);
          },
          length};
}

}  // namespace sluice::data
