// How a pipeline runs. The elements of each stage are a function of the data and of a number, the
// pass, so a position is only a count of elements, and restoring one is skipping that many. Each
// stage skips as cheaply as it can.

#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <optional>

#include "frontend/node.h"
#include "runtime/data/parts.h"

namespace sluice::data {

inline constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

// Of counts, which stop at `kEndless`.
inline int64_t Plus(int64_t a, int64_t b) { return a > kEndless - b ? kEndless : a + b; }
inline int64_t Times(int64_t a, int64_t b) { return b > 0 && a > kEndless / b ? kEndless : a * b; }

// One pass over a stage. A call that is interrupted loses nothing, and may be made again. After any
// other failure, the cursor is of no more use.
class Cursor {
 public:
  Cursor() = default;
  virtual ~Cursor() = default;
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  // False at the end.
  bool Next(Parts& element);
  // Skips on to a position, or to the end if that comes first, and gives where it is.
  int64_t SkipTo(int64_t target);

  // How many elements have been taken or skipped.
  int64_t position() const { return position_; }

 protected:
  // Gives the element at `position`, which `Next` then counts.
  virtual bool Produce(Parts& element) = 0;
  // Moves `position` on to a later target, or to the end. By default it produces each element.
  virtual void Advance(int64_t target);
  void set_position(int64_t position) { position_ = position; }

 private:
  friend struct Stage;

  template <typename Body>
  auto OnBehalf(const Body& body);

  const Node* node_ = nullptr;
  int64_t position_ = 0;
  bool has_ended_ = false;
};

// A dataset whose tensors and numbers are known.
struct Stage {
  // It reads nothing yet.
  std::unique_ptr<Cursor> Open(uint64_t pass) const;

  std::function<std::unique_ptr<Cursor>(uint64_t pass)> make_cursor;
  std::optional<int64_t> length;  // Of every pass, if that is known without reading it.
  const Node* node = nullptr;     // To blame.
};

}  // namespace sluice::data
