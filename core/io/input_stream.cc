#include "core/io/input_stream.h"

#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "core/io/npy.h"

namespace sluice {
namespace {

constexpr unsigned kBufferBytes = 1U << 16U;
constexpr uint64_t kMaxDeflateRatio = 1032;

}  // namespace

InputStream::InputStream(const std::filesystem::path& path)
    : file_(nullptr, gzclose), size_limit_(SizeOfFile(path)) {
  file_.reset(gzopen(path.c_str(), "rbe"));
  if (!file_) Fail("unreadable-file", "%s", std::generic_category().message(errno));
  gzbuffer(file_.get(), kBufferBytes);
  if (is_compressed()) size_limit_ *= kMaxDeflateRatio;
}

bool InputStream::is_compressed() const { return gzdirect(file_.get()) == 0; }

size_t InputStream::Read(std::span<std::byte> bytes) {
  const size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
  if (count == bytes.size()) return count;
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) Fail("unreadable-file", "%s", std::generic_category().message(errno));
  if (error == Z_MEM_ERROR) throw std::bad_alloc();
  if (error != Z_OK)
    Fail("invalid-file", "its gzip stream is %s", error == Z_BUF_ERROR ? "cut short" : "damaged");
  return count;
}

}  // namespace sluice
