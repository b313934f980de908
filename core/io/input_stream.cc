#include "core/io/input_stream.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/strings/match.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr unsigned kBufferBytes = 1U << 16U;
constexpr size_t kShortRead = 1U << 14U;
constexpr uint64_t kMaxDeflateRatio = 1032;

}  // namespace

InputStream::InputStream(const std::filesystem::path& path, bool is_gzipped)
    : source_(path), file_(nullptr, gzclose), size_limit_(source_.size()) {
  if (!is_gzipped && !absl::EndsWithIgnoreCase(path.native(), ".gz")) return;
  const int descriptor = fcntl(source_.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) Fail("unreadable-file", "%s", std::generic_category().message(errno));
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) {
    close(descriptor);
    throw std::bad_alloc();
  }
  gzbuffer(file_.get(), kBufferBytes);
  if (is_compressed()) size_limit_ *= kMaxDeflateRatio;
}

bool InputStream::is_compressed() const { return file_ && gzdirect(file_.get()) == 0; }

size_t InputStream::Read(std::span<std::byte> bytes) {
  const auto take = [&](std::span<std::byte> target) {
    const size_t count = std::min(target.size(), buffer_.size() - taken_);
    std::copy_n(buffer_.begin() + taken_, count, target.begin());
    taken_ += count;
    return count;
  };
  const size_t count = take(bytes);
  const std::span rest = bytes.subspan(count);
  if (rest.empty()) return count;
  if (rest.size() >= kShortRead) return count + ReadFromFile(rest);
  buffer_.resize(kShortRead);
  taken_ = buffer_.size();  // In case the read fails.
  buffer_.resize(ReadFromFile(buffer_));
  taken_ = 0;
  return count + take(rest);
}

size_t InputStream::ReadFromFile(std::span<std::byte> bytes) {
  if (!file_) {
    bytes = bytes.first(std::min<uint64_t>(bytes.size(), source_.size() - offset_));
    source_.Read(std::exchange(offset_, offset_ + bytes.size()), bytes);
    return bytes.size();
  }
  const size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  source_.RequireUnchanged();
  if (count == bytes.size()) return count;
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) Fail("unreadable-file", "%s", std::generic_category().message(errno));
  if (error == Z_MEM_ERROR) throw std::bad_alloc();
  if (error != Z_OK)
    Fail("invalid-file", "its gzip stream is %s", error == Z_BUF_ERROR ? "cut short" : "damaged");
  return count;
}

void BlameGzip(std::string_view start) {
  if (start.starts_with("\x1f\x8b"))
    Fail("invalid-file", "it is compressed with gzip, but its name does not end in `.gz`");
}

}  // namespace sluice
