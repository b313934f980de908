#include "executor/library/message.h"

#include "core/support/memory.h"
#include "executor/library/half.h"

namespace sluice::support {
namespace {

constexpr int64_t kMaxElementsShown = 200;
constexpr int64_t kShownAtEachEnd = 3;
constexpr int kMostDigits = 17;

}  // namespace

// An operand, where it lies during a run.
class Message::Elements {
 public:
  Elements(const Operand& operand, void* const* buffers, const int64_t* sizes)
      : operand_(operand),
        sizes_(sizes),
        data_(static_cast<const char*>(buffers[operand.buffer]) + operand.offset) {}

  const Operand& operand() const { return operand_; }
  int64_t rank() const { return operand_.dims.size; }
  int64_t dim(int64_t axis) const {
    return operand_.is_open != 0 ? sizes_[operand_.dims[axis]] : operand_.dims[axis];
  }
  // The first letter of its type, but for bf16.
  char kind() const { return is_bfloat() ? 'f' : operand_.dtype[0]; }
  bool is_bfloat() const { return operand_.dtype[1] == 'f'; }

  int64_t Count(int64_t first_axis = 0) const {
    int64_t count = 1;
    for (int64_t axis = first_axis; axis < rank(); ++axis) count *= dim(axis);
    return count;
  }

  // Both architectures are little-endian.
  int64_t Integer(int64_t position) const {
    const int64_t bytes = operand_.element_bytes;
    uint64_t bits = 0;
    memcpy(&bits, data_ + (position * bytes), bytes);
    const uint64_t sign = kind() == 'i' ? uint64_t{1} << static_cast<uint64_t>((8 * bytes) - 1) : 0;
    return static_cast<int64_t>((bits ^ sign) - sign);
  }

  double Float(int64_t position) const {
    const int64_t bits = Integer(position);
    if (is_bfloat()) return __builtin_bit_cast(float, static_cast<uint32_t>(bits) << 16U);
    if (operand_.element_bytes == 2) return WidenHalf(bits);
    if (operand_.element_bytes == 4) return __builtin_bit_cast(float, static_cast<uint32_t>(bits));
    return __builtin_bit_cast(double, bits);
  }

 private:
  const Operand& operand_;
  const int64_t* sizes_;
  const char* data_;
};

void Message::Add(const char* format, ...) {  // NOLINT(modernize-avoid-variadic-functions)
  va_list arguments;
  va_start(arguments, format);
  const int64_t added = vsnprintf(text_ + size_, kCapacity - size_, format, arguments);
  va_end(arguments);
  size_ = Min(size_ + Max<int64_t>(added, 0), kCapacity - 1);
}

void Message::AddElement(const Elements& tensor, int64_t position) {
  const int64_t integer = tensor.Integer(position);
  if (tensor.kind() == 'b') return Add("%s", integer != 0 ? "true" : "false");
  if (tensor.kind() == 'i') return Add("%ld", integer);
  if (tensor.kind() == 'u') return Add("%lu", static_cast<uint64_t>(integer));
  const double number = tensor.Float(position);
  if (__builtin_isnan(number)) return Add("nan");
  // The fewest digits that read back as the same number; with fewer than six, 100 would be 1e+02.
  const int64_t start = size_;
  for (int digits = 6; digits <= kMostDigits; ++digits) {
    size_ = start;
    Add("%.*g", digits, number);
    const double read = strtod(text_ + start, nullptr);
    if ((tensor.operand().element_bytes == 8 ? read : static_cast<float>(read)) == number) return;
  }
}

void Message::AddElements(const Elements& tensor, int64_t axis, int64_t position) {
  if (axis == tensor.rank()) return AddElement(tensor, position);
  const int64_t size = tensor.dim(axis);
  const bool abridged = tensor.Count() > kMaxElementsShown && size > 2 * kShownAtEachEnd;
  Add("[");
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) Add(", ");
    if (abridged && i == kShownAtEachEnd) {
      Add("..., ");
      i = size - kShownAtEachEnd;
    }
    AddElements(tensor, axis + 1, (position * size) + i);
  }
  Add("]");
}

void Message::AddTensor(const Elements& tensor) {
  Add("%s[", tensor.operand().dtype);
  for (int64_t axis = 0; axis < tensor.rank(); ++axis)
    Add("%s%ld", axis > 0 ? ", " : "", tensor.dim(axis));
  Add("] ");
  tensor.Count() == 0 ? Add("[]") : AddElements(tensor, 0, 0);
}

void Message::AddPosition(const Elements& tensor, int64_t position, const char* role) {
  for (int64_t axis = 0; axis < tensor.rank(); ++axis)
    Add("%s%ld", axis > 0 ? ", " : " (at [", position / tensor.Count(axis + 1) % tensor.dim(axis));
  if (tensor.rank() > 0) Add("] of the %s)", role);
}

void Message::AddFirstOutOfRange(const Elements& indices, int64_t limit) {
  for (int64_t i = 0, count = indices.Count(); i < count; ++i) {
    if (indices.Integer(i) >= 0 && indices.Integer(i) < limit) continue;
    Add(": ");
    AddElement(indices, i);
    AddPosition(indices, i, "indices");
    return Add(" is not in [0, %ld)", limit);
  }
}

void Message::AddFirstZero(const Elements& divisor) {
  for (int64_t i = 0, count = divisor.Count(); i < count; ++i) {
    if (divisor.Integer(i) == 0) return AddPosition(divisor, i, "divisor");
  }
}

void Message::AddFailure(const Report& check, void* const* buffers, const int64_t* sizes) {
  Add("%s", check.before);
  for (const Operand& operand : check.operands) {
    if (check.shown == Shown::kIndexOutOfRange)
      AddFirstOutOfRange({operand, buffers, sizes}, check.limit);
    if (check.shown == Shown::kZeroDivisor) AddFirstZero({operand, buffers, sizes});
    if (check.shown != Shown::kValues) continue;
    Add("; ");
    AddTensor({operand, buffers, sizes});
  }
  Add("%s", check.after);
  for (const LoopIteration& each : check.iterations) {
    Add("%s iteration %ld of `%s`", &each == check.iterations.begin() ? "\n  during:" : ",",
        Elements(each.iteration, buffers, sizes).Integer(0), each.loop);
  }
  if (check.iterations.size > 0) Add("\n");
}

void Message::AddLine(const Report& line, void* const* buffers, const int64_t* sizes) {
  Add("%s", line.before);
  for (const Operand& operand : line.operands) {
    if (size_ > 0) Add(" ");
    operand.dims.size == 0 ? AddElement({operand, buffers, sizes}, 0)
                           : AddTensor({operand, buffers, sizes});
  }
  size_ = Min(size_, kCapacity - 2);
  Add("\n");
}

Message& LastError() {
  static constinit thread_local Message error;
  return error;
}

Message& NewError(const char* code) {
  LastError().Clear();
  LastError().Add("error[%s]: ", code);
  return LastError();
}

}  // namespace sluice::support
