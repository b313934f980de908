#include "core/io/csv_reader.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "core/diagnostics/error.h"
#include "core/limits.h"

namespace sluice {
namespace {

constexpr size_t kChunkBytes = 1U << 16U;
constexpr size_t kSampleRows = 32;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Takes rows from text that may stop short of the file's end.
class Splitter {
 public:
  Splitter(std::string_view text, bool is_complete, char delimiter, int64_t line)
      : text_(text), is_complete_(is_complete), delimiter_(delimiter), line_(line) {}

  size_t position() const { return position_; }
  int64_t line() const { return line_; }

  // False unless there is a whole row. Afterwards the splitter is of no more use.
  bool Take(CsvRow& row) {
    if (AtEnd()) return false;
    row.line = line_;
    const size_t start = position_;
    size_t count = 0;
    do {
      if (count == limits::kRowFields.most)
        limits::kRowFields.Refuse(absl::StrFormat("line %d has", row.line));
      if (count == row.fields.size()) row.fields.emplace_back();
      if (!TakeField(row.fields[count++])) return false;
    } while (Skip(delimiter_));
    row.fields.resize(count);
    row.is_blank = count == 1 && text_.find_first_not_of(" \t", start) >= position_;
    Skip('\r');
    // Python on Windows ends rows in CR CR LF, unless it is told not to.
    const std::string_view after = text_.substr(position_);
    if ((after.empty() || after == "\r") && !is_complete_) return false;
    if (after.starts_with("\r\n")) Skip('\r');
    Skip('\n');
    ++line_;
    return true;
  }

 private:
  bool AtEnd() const { return position_ == text_.size(); }
  bool AtEndOfField() const {
    return AtEnd() || text_[position_] == delimiter_ || text_[position_] == '\n' ||
           text_[position_] == '\r';
  }
  bool Skip(char letter) {
    const bool is_there = !AtEnd() && text_[position_] == letter;
    position_ += is_there ? 1 : 0;
    return is_there;
  }
  void SkipSpaces() {
    while (!AtEndOfField() && absl::ascii_isblank(text_[position_])) ++position_;
  }

  bool TakeField(std::string& field) {
    SkipSpaces();
    if (Skip('"')) {
      if (!TakeQuoted(field)) return false;
    } else {
      const size_t first = position_;
      while (!AtEndOfField()) ++position_;
      field.assign(text_.substr(first, position_ - first));
    }
    absl::StripAsciiWhitespace(&field);
    return true;
  }

  bool TakeQuoted(std::string& field) {
    field.clear();
    while (true) {
      const size_t quote = text_.find('"', position_);
      if (quote == std::string_view::npos) {
        if (!is_complete_) return false;
        Fail("invalid-file", "line %d: a quote is opened, and never closed", line_);
      }
      field.append(text_.substr(position_, quote - position_));
      position_ = quote + 1;
      if (!Skip('"')) break;
      field += '"';
    }
    SkipSpaces();
    if (!AtEndOfField()) {
      Fail("invalid-file",
           "line %d: a quoted field goes on after its closing quote; a quote within one is written "
           "twice",
           line_);
    }
    line_ += std::ranges::count(field, '\n');
    return true;
  }

  std::string_view text_;
  bool is_complete_;
  char delimiter_;
  int64_t line_;
  size_t position_ = 0;
};

// As far as the text is well formed.
std::vector<CsvRow> FirstRows(Splitter splitter) {
  std::vector<CsvRow> rows;
  try {
    for (CsvRow row; rows.size() < kSampleRows && splitter.Take(row);) {
      if (row.width() > 0) rows.push_back(row);
    }
  } catch (const Error&) {
    return rows;
  }
  return rows;
}

// The most rows that have one number of fields, above one.
int64_t Agreement(const std::vector<CsvRow>& rows) {
  std::map<size_t, int64_t> counts;
  int64_t most = 0;
  for (const CsvRow& row : rows) {
    if (row.fields.size() > 1) most = std::max(most, ++counts[row.fields.size()]);
  }
  return most;
}

void RequireText(std::string_view start) {
  BlameGzip(start);
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
    Fail("invalid-file", "it is in UTF-16; save it as CSV in UTF-8");
  if (start.starts_with("PK\x03\x04"))
    Fail("invalid-file", "it is a zip archive or a workbook; save its table as CSV");
  if (start.find('\0') != std::string_view::npos)
    Fail("invalid-file", "it holds zero bytes, so it is not text in UTF-8");
}

}  // namespace

size_t CsvRow::width() const {
  size_t count = fields.size();
  while (count > 0 && fields[count - 1].empty()) --count;
  return count;
}

CsvReader::CsvReader(const std::filesystem::path& path, std::optional<char> delimiter)
    : stream_(path) {
  ReadMore();
  RequireText(buffer_);
  // Rows may be long.
  const auto is_line_end = [](char letter) { return letter == '\n' || letter == '\r'; };
  while (!is_at_end_ && buffer_.size() < limits::kRowBytes.most / 2 &&
         std::cmp_less(std::ranges::count_if(buffer_, is_line_end), 2 * kSampleRows))
    ReadMore();
  if (buffer_.starts_with(kByteOrderMark)) buffer_.erase(0, kByteOrderMark.size());
  // Excel's way to name the delimiter.
  if (buffer_.starts_with("sep=") && buffer_.size() > 5 && is_line_end(buffer_[5])) {
    delimiter = delimiter.value_or(buffer_[4]);
    buffer_.erase(0, std::min(buffer_.find_first_not_of('\r', 5), buffer_.size()));
    if (buffer_.starts_with('\n')) buffer_.erase(0, 1);
    ++line_;
  }
  is_delimiter_guessed_ = !delimiter;

  const auto rows_for = [&](char candidate) {
    return FirstRows({buffer_, is_at_end_, candidate, line_});
  };
  // The comma is last, as it may be a decimal one.
  int64_t best = 0;
  for (const char candidate : {';', '\t', '|', ','}) {
    const int64_t agreement = delimiter ? 0 : Agreement(rows_for(candidate));
    if (agreement <= best) continue;
    best = agreement;
    delimiter_ = candidate;
  }
  delimiter_ = delimiter.value_or(delimiter_);
  sample_ = rows_for(delimiter_);
}

bool CsvReader::Next(CsvRow& row) {
  while (true) {
    Splitter splitter(std::string_view(buffer_).substr(start_), is_at_end_, delimiter_, line_);
    if (splitter.Take(row)) {
      start_ += splitter.position();
      line_ = splitter.line();
      return true;
    }
    if (is_at_end_) return false;
    ReadMore();
  }
}

// It doubles what is left, so that a long row is not split again and again.
void CsvReader::ReadMore() {
  buffer_.erase(0, std::exchange(start_, 0));
  const size_t kept = buffer_.size();
  if (kept >= limits::kRowBytes.most) {
    limits::kRowBytes.Refuse(
        absl::StrFormat("line %d: a quote may not have been closed, as the row takes", line_));
  }
  const size_t wanted = std::max(kept, kChunkBytes);
  buffer_.resize(kept + wanted);
  const size_t count = stream_.Read(std::as_writable_bytes(std::span(buffer_).subspan(kept)));
  buffer_.resize(kept + count);
  is_at_end_ = count < wanted;
}

}  // namespace sluice
