#include "importers/tensorflow/vocabulary.h"

#include <algorithm>
#include <numeric>

#include "core/io/model_folder.h"
#include "core/limits.h"
#include "ops/strings/lookup.h"
#include "ops/strings/numbers.h"
#include "ops/strings/text.h"

namespace sluice::tensorflow {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxPathBytes = 4096;

std::vector<std::string> LinesOf(std::string_view text, int64_t most) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    Fail("invalid-file", "it is in UTF-16; save it as UTF-8");
  if (text.starts_with("version https://git-lfs"))
    Fail("invalid-file", "it is a Git LFS pointer, not the vocabulary itself");
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  std::vector<std::string> lines;
  for (const uint64_t size = text.size(); !text.empty() && std::ssize(lines) != most;) {
    StringBytes(lines.size(), size);
    std::string& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find('\r') < line.find_last_not_of('\r'))
      Fail("invalid-file",
           "line %d has a carriage return within it; lines must end with a line feed",
           lines.size());
    std::erase(line, '\r');
    if (line.empty()) Fail("invalid-file", "line %d is empty", lines.size());
  }
  if (lines.empty() || std::ssize(lines) < most)
    Fail("invalid-file", "it has %s, and the model needs %d", CountOf(std::ssize(lines), "line"),
         std::max<int64_t>(most, 1));
  return lines;
}

Tensor ColumnOf(const std::vector<std::string>& lines, const VocabularyFormat::Column& column,
                const VocabularyFormat& format) {
  const int64_t count = std::ssize(lines);
  if (column.field == VocabularyFormat::kLineNumber) {
    std::vector<uint64_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), static_cast<uint64_t>(format.first_number));
    return Tensor::Vector(numbers).Cast(kI64).Cast(column.dtype);
  }
  std::vector<std::string> items;
  for (const std::string& line : lines) {
    const bool is_whole = column.field == VocabularyFormat::kWholeLine;
    const std::vector<std::string_view> fields =
        Split(line, {&format.delimiter, 1}, is_whole ? 0 : -1);
    if (!is_whole && static_cast<uint64_t>(column.field) >= fields.size()) {
      Fail("invalid-file", "line %d, %s, has no field %d", items.size() + 1, Shown(line),
           column.field);
    }
    items.emplace_back(fields[is_whole ? 0 : column.field]);
  }
  if (column.dtype == kString) return Tensor::Strings({count}, std::move(items));
  Tensor numbers = Tensor::Uninitialized(column.dtype, {count});
  auto next = numbers.mutable_bytes().begin();
  for (int64_t i = 0; i < count; ++i) {
    try {
      next =
          std::ranges::copy(ParseNumbers(Tensor::String(items[i]), column.dtype).bytes(), next).out;
    } catch (const Error& error) {
      Fail("invalid-file", "on line %d, %s", i + 1, error.diagnostics().front().message);
    }
  }
  return numbers;
}

}  // namespace

Vocabulary ParseVocabulary(std::string_view text, const VocabularyFormat& format) {
  const std::vector<std::string> lines = LinesOf(text, format.lines);
  Vocabulary vocabulary = {ColumnOf(lines, format.keys, format),
                           ColumnOf(lines, format.values, format)};
  if (const std::optional<int64_t> line = FindConflict(vocabulary.keys, vocabulary.values)) {
    Fail("invalid-file", "the key %s of line %d comes again with another value",
         ElementToString(vocabulary.keys, *line), *line + 1);
  }
  return vocabulary;
}

fs::path FindVocabulary(const fs::path& model, const std::string& path) {
  if (path.empty() || path.size() > kMaxPathBytes || path.find('\0') != std::string::npos)
    Fail("invalid-node", "%s is not the path of a vocabulary file", Shown(path));
  const ModelFolder folder(model);
  const fs::path home = model.parent_path();
  std::vector<fs::path> candidates = {home / path};
  for (size_t slash = path.find_first_of("/\\"); slash != std::string::npos;
       slash = path.find_first_of("/\\", slash + 1))
    candidates.push_back(home / path.substr(slash + 1));
  candidates.push_back(home / "assets" / candidates.back().filename());
  for (const fs::path& candidate : candidates) {
    if (std::error_code ignored; folder.Holds(candidate) && is_regular_file(candidate, ignored))
      return candidate;
  }
  folder.Require(candidates.front());
  return candidates.front();
}

}  // namespace sluice::tensorflow
