#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <mutex>

#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/output_file.h"
#include "runtime/train/event_items.h"
#include "runtime/train/events.pb.h"
#include "runtime/train/summaries.h"

namespace sluice {
namespace {

constexpr std::string_view kFilePrefix = "events.out.tfevents.";
// With this version, TensorBoard forgets steps when it is told of a restart, and only then.
constexpr const char* kFileVersion = "brain.Event:2";
constexpr int kSessionStart = 1;

double WallTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads a folder's files in order of name, so a new one must come last.
int64_t NextStamp(const std::filesystem::path& folder) {
  auto stamp = static_cast<int64_t>(WallTime());
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry(folder, ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kFilePrefix)) continue;
    uint32_t taken = 0;
    std::from_chars(name.data() + kFilePrefix.size(), name.data() + name.size(), taken);
    stamp = std::max(stamp, int64_t{taken} + 1);
  }
  return stamp;
}

template <typename Number>
std::string BytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// As in a TFRecord file.
std::string AsRecord(const std::string& data) {
  const std::string length = BytesOf<uint64_t>(data.size());
  return length + BytesOf(MaskedCrc32c(length)) + data + BytesOf(MaskedCrc32c(data));
}

events::Item& AddItem(events::Event& event, const std::string& tag) {
  events::Item& item = *event.mutable_summary()->add_items();
  item.set_tag(tag);
  return item;
}

}  // namespace

class SummaryWriter::File {
 public:
  explicit File(const std::filesystem::path& folder) {
    CreateFolder(folder);
    int64_t stamp = NextStamp(folder);
    do {
      path_ = folder / absl::StrFormat("%s%010d.sluice", kFilePrefix, stamp++);
      descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    } while (descriptor_ < 0 && errno == EEXIST);
    if (descriptor_ < 0) FailWith(errno);
  }
  ~File() { close(descriptor_); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  absl::Status Add(int64_t step, const std::function<void(events::Event&)>& fill) {
    return CatchErrors([&] {
      events::Event event;
      event.set_wall_time(WallTime());
      event.set_step(step);
      fill(event);
      Append(AsRecord(event.SerializeAsString()));
    });
  }

 private:
  // Half a record would hide all that follow it.
  void Append(std::string_view record) {
    const std::scoped_lock lock(mutex_);
    for (size_t done = 0; done < record.size();) {
      const ssize_t written =
          pwrite(descriptor_, record.data() + done, record.size() - done, size_ + done);
      if (const int reason = errno; written < 0 && reason != EINTR) {
        std::ignore = ftruncate(descriptor_, size_);
        FailWith(reason);
      }
      if (written > 0) done += written;
    }
    size_ += std::ssize(record);
  }

  [[noreturn]] void FailWith(int reason) const {
    Fail("unwritable-file", "cannot write `%s`: %s", path_.string(),
         std::generic_category().message(reason));
  }

  std::filesystem::path path_;
  std::mutex mutex_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

absl::StatusOr<SummaryWriter> SummaryWriter::Open(const std::filesystem::path& folder) {
  return CatchErrors([&] {
    const auto file = std::make_shared<File>(folder);
    Require(file->Add(0, [](events::Event& event) { event.set_file_version(kFileVersion); }));
    return SummaryWriter(file);
  });
}

absl::Status SummaryWriter::Scalar(const std::string& tag, int64_t step, double value) const {
  return file_->Add(step, [&](events::Event& event) {
    AddItem(event, tag).set_scalar(static_cast<float>(value));
  });
}

absl::Status SummaryWriter::Histogram(const std::string& tag, int64_t step,
                                      const Tensor& values) const {
  return file_->Add(step, [&](events::Event& event) {
    events::FillHistogram(values, *AddItem(event, tag).mutable_histogram());
  });
}

absl::Status SummaryWriter::Images(const std::string& tag, int64_t step,
                                   const Tensor& images) const {
  return file_->Add(step, [&](events::Event& event) {
    events::RequireImages(images.type());
    for (int64_t i = 0; i < images.dims()[0]; ++i)
      events::FillImage(images, i, *AddItem(event, tag + "/" + std::to_string(i)).mutable_image());
  });
}

absl::Status SummaryWriter::Write(const Summary& summary, int64_t step, const Tensor& value) const {
  if (summary.kind == Summary::Kind::kHistogram) return Histogram(summary.tag, step, value);
  if (summary.kind == Summary::Kind::kImages) return Images(summary.tag, step, value);
  if (value.size() == 1 && value.dtype() != kC64)
    return Scalar(summary.tag, step, value.Cast(kF64).item<double>());
  return ToStatus(
      {{.code = "shape-mismatch",
        .message = absl::StrFormat("the summary `%s` must be one real number, but is %s",
                                   summary.tag, ToString(value.type())),
        .help = "reduce it with `Mean`, or show it as a histogram"}});
}

absl::Status SummaryWriter::RestartAt(int64_t step) const {
  return file_->Add(
      step, [](events::Event& event) { event.mutable_session_log()->set_status(kSessionStart); });
}

}  // namespace sluice
