#include <utf8proc.h>

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/elements.h"
#include "core/tensor.h"

namespace sluice {
namespace {

constexpr int64_t kMaxElementsShown = 200;
constexpr int64_t kShownAtEachEnd = 3;
constexpr size_t kMaxBytesShown = 1000;

// Control characters and bytes that are not UTF-8 are escaped, so a terminal only shows them.
std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  size_t done = 0;
  while (done < std::min(text.size(), kMaxBytesShown)) {
    utf8proc_int32_t letter = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[done]),
                                                     std::ssize(text.substr(done)), &letter);
    if (letter == '\n' || letter == '\t') {
      quoted += letter == '\n' ? "\\n" : "\\t";
      ++done;
    } else if (length < 0 || utf8proc_category(letter) == UTF8PROC_CATEGORY_CC) {
      absl::StrAppendFormat(&quoted, "\\x%02x", static_cast<uint8_t>(text[done++]));
    } else {
      if (letter == '"' || letter == '\\') quoted += '\\';
      quoted += text.substr(done, length);
      done += length;
    }
  }
  return absl::StrCat(quoted,
                      done < text.size() ? absl::StrCat("\"... (", text.size(), " bytes)") : "\"");
}

template <typename T>
std::string NumberToString(T number) {
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

void AppendElements(const Tensor& tensor, int axis, int64_t position, std::string& text) {
  if (axis == tensor.rank()) {
    text += ElementToString(tensor, position);
    return;
  }
  const int64_t size = tensor.dims()[axis];
  const bool abridged = tensor.size() > kMaxElementsShown && size > 2 * kShownAtEachEnd;
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += ", ";
    if (abridged && i == kShownAtEachEnd) {
      text += "..., ";
      i = size - kShownAtEachEnd;
    }
    AppendElements(tensor, axis + 1, (position * size) + i, text);
  }
  text += ']';
}

}  // namespace

std::string ElementToString(const Tensor& tensor, int64_t position) {
  if (tensor.dtype() == kString) return Quoted(tensor.strings()[position]);
  if (tensor.dtype() == kC64) {
    const std::complex<float> element = tensor.data<std::complex<float>>()[position];
    const std::string imaginary = ElementToString(element.imag(), 0);
    return ElementToString(element.real(), 0) + (imaginary.starts_with('-') ? "" : "+") +
           imaginary + "j";
  }
  return InWideType(tensor.dtype(), [&]<typename Wide>() -> std::string {
    Wide element{};
    ReadElements<Wide>(tensor, position, {&element, 1});
    if (tensor.dtype() == kBool) return element != 0 ? "true" : "false";
    if (std::isnan(element)) return "nan";
    if (IsHalf(tensor.dtype()) || tensor.dtype() == kF32) {
      return NumberToString(static_cast<float>(element));
    }
    return NumberToString(element);
  });
}

std::string ToString(const Tensor& tensor) {
  std::string text = ToString(tensor.type()) + " ";
  if (tensor.size() == 0) return text + "[]";
  AppendElements(tensor, 0, 0, text);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << ToString(tensor);
}

}  // namespace sluice
