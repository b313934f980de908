#include "core/support/selectors.h"

namespace sluice::support {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63U;
// 2^64 over the golden ratio, whose multiples spread neighbouring keys over a hash table.
constexpr uint64_t kHashFactor = 0x9E3779B97F4A7C15;

// A number in the same order. Zeros are equal, and so are NaNs, which come last.
uint64_t OrderOf(double x) {
  if (__builtin_isnan(x)) return UINT64_MAX;
  const auto bits = __builtin_bit_cast(uint64_t, x + 0.0);
  return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
}

struct Ranked {
  uint64_t key;
  int64_t index;
};

// Gives up its entries by rising key, and so sorts only as many as are taken.
template <typename BreaksTie>
class Heap {
 public:
  Heap(Ranked* entries, int64_t size, BreaksTie is_earlier)
      : entries_(entries), size_(size), is_earlier_(is_earlier) {
    for (int64_t i = size / 2; i-- > 0;) SiftDown(i, entries[i]);
  }

  bool empty() const { return size_ == 0; }
  int64_t Take() {
    const int64_t first = entries_[0].index;
    --size_;
    SiftDown(0, entries_[size_]);
    return first;
  }

 private:
  bool Precedes(const Ranked& a, const Ranked& b) const {
    return a.key != b.key ? a.key < b.key : is_earlier_(a.index, b.index);
  }

  void SiftDown(int64_t hole, Ranked entry) {
    for (int64_t child = (2 * hole) + 1; child < size_; child = (2 * hole) + 1) {
      child += child + 1 < size_ && Precedes(entries_[child + 1], entries_[child]) ? 1 : 0;
      if (!Precedes(entries_[child], entry)) break;
      entries_[hole] = entries_[child];
      hole = child;
    }
    entries_[hole] = entry;
  }

  Ranked* entries_;
  int64_t size_;
  BreaksTie is_earlier_;
};

bool FindPositions(int64_t size, const uint8_t* mask, int64_t& count, Block<int64_t>& result) {
  int64_t found = 0;
  for (int64_t i = 0; i < size; ++i) found += mask[i] != 0 ? 1 : 0;
  count = found;
  // Each position is written, and only a true one is kept, as a branch would be unpredictable.
  if (!result.Reset(found + 1)) return false;
  int64_t* next = result.begin();
  for (int64_t i = 0; i < size; ++i) {
    *next = i;
    next += mask[i] != 0 ? 1 : 0;
  }
  result.Truncate(found);
  return true;
}

class KeyRows {
 public:
  KeyRows(const void* keys, int64_t columns, KeyType type)
      : keys_(keys), columns_(columns), type_(type) {}

  uint64_t At(int64_t row, int64_t column) const {
    if (column >= columns_) return 0;
    const int64_t i = (row * columns_) + column;
    if (type_ == KeyType::kFloat) return OrderOf(static_cast<const double*>(keys_)[i]);
    return static_cast<const uint64_t*>(keys_)[i] ^ (type_ == KeyType::kSigned ? kSignBit : 0);
  }

  // Its high bits are the best.
  uint64_t HashOf(int64_t row) const {
    uint64_t hash = 0;
    for (int64_t column = 0; column < columns_; ++column) {
      hash = (hash ^ At(row, column)) * kHashFactor;
      hash = (hash ^ (hash >> 32U)) * kHashFactor;
    }
    return hash;
  }

  int Compare(int64_t a, int64_t b) const {
    for (int64_t column = 0; column < columns_; ++column) {
      if (At(a, column) != At(b, column)) return At(a, column) < At(b, column) ? -1 : 1;
    }
    return 0;
  }

 private:
  const void* keys_;
  int64_t columns_;
  KeyType type_;
};

bool FindDistinct(int64_t rows, const KeyRows& keys, bool sorted, int64_t& count,
                  Block<int64_t>& result) {
  const auto shift = static_cast<unsigned>(__builtin_clzll(Max<int64_t>(rows, 1)) - 1);
  const uint64_t last_slot = UINT64_MAX >> shift;
  Block<int64_t> slots;   // One more than the first row with that key, or zero.
  Block<int64_t> firsts;  // For each row, the first that equals it.
  Block<Ranked> distinct;
  if (!slots.Construct(static_cast<int64_t>(last_slot + 1)) || !firsts.Reset(rows) ||
      !distinct.Reset(rows))
    return false;
  count = 0;
  for (int64_t row = 0; row < rows; ++row) {
    int64_t* slot = slots.begin() + (keys.HashOf(row) >> shift);
    while (*slot != 0 && keys.Compare(*slot - 1, row) != 0)
      slot = slot + 1 == slots.end() ? slots.begin() : slot + 1;
    if (*slot == 0) {
      *slot = row + 1;
      distinct[count++] = {keys.At(row, 0), row};
    }
    firsts[row] = *slot - 1;
  }

  if (!result.Construct((2 * count) + rows)) return false;
  int64_t* const inverse = result.begin() + (2 * count);
  Heap heap(distinct.begin(), sorted ? count : 0,
            [&](int64_t a, int64_t b) { return keys.Compare(a, b) < 0; });
  for (int64_t i = 0; i < count; ++i) {
    result[i] = sorted ? heap.Take() : distinct[i].index;
    inverse[result[i]] = i;
  }
  for (int64_t row = 0; row < rows; ++row) {
    inverse[row] = inverse[firsts[row]];
    ++result[count + inverse[row]];
  }
  return true;
}

struct Span {
  float low;
  float high;

  static Span Of(float a, float b, bool is_centre_and_size) {
    return is_centre_and_size ? Span{a - (b / 2), a + (b / 2)} : Span{Min(a, b), Max(a, b)};
  }
  Span Within(const Span& other) const { return {Max(low, other.low), Min(high, other.high)}; }
  float length() const { return Max(high - low, 0.0F); }
};

struct Box {
  Span x;
  Span y;

  static Box Of(const float* numbers, bool has_centre_and_size) {
    return {Span::Of(numbers[0], numbers[2], has_centre_and_size),
            Span::Of(numbers[1], numbers[3], has_centre_and_size)};
  }
  float area() const { return x.length() * y.length(); }
  float OverlapWith(const Box& other) const {
    const float common = Box{x.Within(other.x), y.Within(other.y)}.area();
    return common > 0 ? common / (area() + other.area() - common) : 0;
  }
};

bool Suppress(const int64_t* sizes, const float* all_boxes, const float* all_scores,
              const double* limits, int64_t& count, Block<int64_t>& result) {
  const int64_t classes = sizes[1];
  const int64_t boxes = sizes[2];
  const double wanted = limits[0] > 0 ? Min(limits[0], static_cast<double>(boxes)) : 0;
  const auto most = static_cast<int64_t>(wanted);
  Block<Ranked> candidates;
  Block<Box> kept;
  if (!candidates.Reset(boxes) || !kept.Reset(most) || !result.Reset(3 * sizes[0] * classes * most))
    return false;
  int64_t* next = result.begin();
  for (int64_t row = 0; most > 0 && row < sizes[0] * classes; ++row) {
    const int64_t image = row / classes;
    const float* scores = all_scores + (row * boxes);
    Ranked* end = candidates.begin();
    for (int64_t i = 0; i < boxes; ++i) {
      if (scores[i] > limits[2]) *end++ = {OrderOf(-scores[i]), i};
    }
    Heap best(candidates.begin(), end - candidates.begin(),
              [](int64_t a, int64_t b) { return a < b; });
    for (int64_t taken = 0; taken < most && !best.empty();) {
      const int64_t i = best.Take();
      const Box box = Box::Of(all_boxes + (4 * ((image * boxes) + i)), sizes[3] != 0);
      int64_t other = 0;
      while (other < taken && !(box.OverlapWith(kept[other]) > limits[1])) ++other;
      if (other < taken) continue;
      kept[taken++] = box;
      *next++ = image;
      *next++ = row % classes;
      *next++ = i;
    }
  }
  result.Truncate(next - result.begin());
  count = result.size() / 3;
  return true;
}

}  // namespace

bool RunSelector(Selector selector, const void* const* operands, int64_t& count,
                 Block<int64_t>& result) {
  const auto* sizes = static_cast<const int64_t*>(operands[0]);
  switch (selector) {
    case Selector::kPositions:
      return FindPositions(sizes[0], static_cast<const uint8_t*>(operands[1]), count, result);
    case Selector::kDistinct:
      return FindDistinct(sizes[0], KeyRows(operands[1], sizes[1], static_cast<KeyType>(sizes[2])),
                          sizes[3] != 0, count, result);
    case Selector::kSuppress:
      return Suppress(sizes, static_cast<const float*>(operands[1]),
                      static_cast<const float*>(operands[2]),
                      static_cast<const double*>(operands[3]), count, result);
    case Selector::kCount:
    case Selector::kNone:
      break;
  }
  count = sizes[0];
  return result.Reset(0);
}

float OverlapOf(const float* a, const float* b) {
  return Box::Of(a, false).OverlapWith(Box::Of(b, false));
}

}  // namespace sluice::support
