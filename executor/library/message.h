#pragma once

#include "executor/library/tables.h"

namespace sluice::support {

// Text that needs no allocation. What does not fit is left out.
class Message {
 public:
  void Clear() { text_[size_ = 0] = '\0'; }
  [[gnu::format(printf, 2, 3)]] void Add(const char* format, ...);
  // These two say what a session would.
  void AddFailure(const Report& check, void* const* buffers, const int64_t* sizes);
  void AddLine(const Report& line, void* const* buffers, const int64_t* sizes);

  const char* text() const { return text_; }
  int64_t size() const { return size_; }

 private:
  static constexpr int64_t kCapacity = 8192;

  class Elements;
  void AddElement(const Elements& tensor, int64_t position);
  void AddElements(const Elements& tensor, int64_t axis, int64_t position);
  void AddTensor(const Elements& tensor);
  void AddPosition(const Elements& tensor, int64_t position, const char* role);
  void AddFirstOutOfRange(const Elements& indices, int64_t limit);
  void AddFirstZero(const Elements& divisor);

  int64_t size_ = 0;
  char text_[kCapacity] = {};  // NOLINT(modernize-avoid-c-arrays): no <array> here.
};

// Why this thread's last call failed.
Message& LastError();

// Starts this thread's error, as "error[code]: ".
Message& NewError(const char* code);

}  // namespace sluice::support
