#include "tests/importers/op_case.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/str_split.h"
#include "core/elements.h"
#include "ops/complex/complex.h"

namespace sluice {
namespace {

Tensor ParseTensor(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::ByAnyChar("[]"));
  DType dtype = DType::kUnknown;
  for (const DType candidate : {kBool, kI8, kU8, kI32, kU32, kI64, kU64, kF16, kF32, kF64, kC64}) {
    if (ToString(candidate) == parts.at(0)) dtype = candidate;
  }
  Dims dims;
  for (const auto size : absl::StrSplit(parts.at(1), ',', absl::SkipEmpty())) {
    dims.push_back(std::stoll(std::string(size)));
  }

  if (dtype == kC64) dims.push_back(2);
  std::vector<std::string> words = absl::StrSplit(parts.at(2), ' ', absl::SkipEmpty());
  double divisor = 1;
  if (!words.empty() && words.back().starts_with('/')) {
    divisor = std::stod(words.back().substr(1));
    words.pop_back();
  }
  // A double cannot hold every 64-bit integer.
  if (!words.empty() && (dtype == kI64 || dtype == kU64)) {
    std::vector<uint64_t> integers;
    for (const std::string& word : words) integers.push_back(std::stoull(word));
    return FromElements(dtype, dims, integers);
  }
  std::vector<double> elements;
  for (const std::string& word : words) elements.push_back(std::stod(word));
  for (int64_t i = 0; words.empty() && i < ElementCount(dims); ++i)
    elements.push_back((((7 * i) % 11) - 4) / divisor);
  if (dtype == kU8) return FromElements(kI32, dims, elements).Cast(kU8);  // It wraps around.
  if (dtype == kC64) return AsComplex(FromElements(kF32, dims, elements));
  return FromElements(dtype, dims, elements);
}

std::pair<std::string, std::string> FirstWordAndRest(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits(' ', 1));
}

}  // namespace

std::vector<OpCase> ReadOpCases(const std::string& path) {
  std::ifstream file(path);
  std::vector<OpCase> cases;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with("  ")) {
      const auto [head, arguments] = FirstWordAndRest(line);
      cases.push_back({path + ":" + std::to_string(number), head, arguments});
    } else if (line.starts_with("  ! ")) {
      std::tie(cases.back().code, cases.back().message) = FirstWordAndRest(line.substr(4));
    } else if (line.find('>') == 3) {
      cases.back().outputs.push_back(ParseTensor(line.substr(5)));
    } else {
      cases.back().inputs.push_back(ParseTensor(line.substr(2)));
    }
  }
  return cases;
}

}  // namespace sluice
