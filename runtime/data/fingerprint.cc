#include "runtime/data/fingerprint.h"

#include "core/io/checksum.h"
#include "ops/primitives/threefry.h"

namespace sluice::data {
namespace {

constexpr size_t kNumbersPerStream = 3;

}  // namespace

// Checkpoints hold the result, so this must not change.
uint64_t ChecksumOf(std::span<const Tensor> tensors) {
  uint64_t checksum = 0;
  for (const Tensor& tensor : tensors) {
    checksum = Threefry(checksum, Crc32c(ToString(tensor.dtype())));
    checksum = Threefry(checksum, Crc32c(std::as_bytes(std::span(tensor.dims()))));
    checksum = Threefry(checksum, Crc32c(tensor.bytes()));
  }
  return checksum;
}

void StreamPrefix::NoteRecord(int64_t index, absl::FunctionRef<uint64_t()> checksum) {
  const std::scoped_lock lock(mutex_);
  if (index != summary_.records || summary_.is_whole) return;
  summary_.checksum = Threefry(summary_.checksum, checksum());
  ++summary_.records;
}

void StreamPrefix::NoteEnd(int64_t records) {
  const std::scoped_lock lock(mutex_);
  summary_.is_whole |= records == summary_.records;
}

StreamPrefix::Summary StreamPrefix::summary() const {
  const std::scoped_lock lock(mutex_);
  return summary_;
}

void StreamPrefix::set_summary(const Summary& summary) {
  const std::scoped_lock lock(mutex_);
  summary_ = summary;
}

void Fingerprint::AddTensors(const std::vector<Tensor>& tensors) {
  tensors_.insert(tensors_.end(), tensors.begin(), tensors.end());
}

void Fingerprint::AddUnordered(Tensor tensor) { unordered_.push_back(std::move(tensor)); }

Stage Fingerprint::AddStream(Stream stream) {
  const auto prefix = std::make_shared<StreamPrefix>();
  streams_.emplace_back(stream, prefix);
  return {[stream = std::move(stream), prefix](uint64_t) { return stream(prefix); }};
}

int64_t Fingerprint::ChecksumOfTensors() {
  std::call_once(is_summed_, [&] {
    checksum_ = ChecksumOf(tensors_);
    for (const Tensor& tensor : unordered_) checksum_ += ChecksumOf({&tensor, 1});
  });
  return static_cast<int64_t>(checksum_);
}

std::vector<int64_t> Fingerprint::Numbers() {
  std::vector<int64_t> numbers = {ChecksumOfTensors()};
  for (const auto& [stream, prefix] : streams_) {
    const auto [records, is_whole, checksum] = prefix->summary();
    numbers.insert(numbers.end(), {records, is_whole ? 1 : 0, static_cast<int64_t>(checksum)});
  }
  return numbers;
}

Fingerprint::Comparison::Comparison(Fingerprint& own, std::vector<int64_t> saved)
    : own_(own), saved_(std::move(saved)) {
  for (const auto& [stream, prefix] : own.streams_) {
    const auto fresh = std::make_shared<StreamPrefix>();
    readers_.emplace_back(fresh, stream(fresh));
  }
}

bool Fingerprint::Comparison::IsSame() {
  if (saved_.size() != 1 + (kNumbersPerStream * readers_.size()) ||
      saved_[0] != own_.ChecksumOfTensors())
    return false;
  std::span numbers = std::span(saved_).subspan(1);
  for (const auto& [prefix, cursor] : readers_) {
    const StreamPrefix::Summary saved = {numbers[0], numbers[1] != 0,
                                         static_cast<uint64_t>(numbers[2])};
    cursor->SkipTo(Plus(saved.records, saved.is_whole ? 1 : 0));
    if (prefix->summary() != saved) return false;
    numbers = numbers.subspan(kNumbersPerStream);
  }
  return true;
}

bool Fingerprint::Comparison::Finish() {
  const bool is_same = IsSame();
  // The next checkpoint must still cover the epochs that this session skips.
  for (size_t i = 0; i < readers_.size(); ++i) {
    own_.streams_[i].second->set_summary(is_same ? readers_[i].first->summary()
                                                 : StreamPrefix::Summary());
  }
  return is_same;
}

}  // namespace sluice::data
