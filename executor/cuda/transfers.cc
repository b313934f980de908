#include "executor/cuda/transfers.h"

#include <cstring>
#include <utility>

namespace sluice::cuda {
namespace {

// While one piece of the feeds is on its way to the device, the host stages the next.
constexpr int64_t kUploadPiece = 2 << 20;
// Sending so many bytes for nothing is quicker than starting another copy,
constexpr int64_t kMaxGap = 4 << 10;
// and so is staging so many that are pinned already.
constexpr int64_t kSmallFeed = 16 << 10;
// A longer copy is worth a call of its own, which has the whole device.
constexpr int64_t kMaxCopierBytes = 8 << 20;

Address AddressOf(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace

void Transfers::ChooseWays(const Layout& layout, std::span<void* const> ports,
                           std::span<const int64_t> sizes) {
  feeds_.clear();
  fetches_.clear();
  int64_t staged_bytes = layout.transfers_offset + kMaxGap;
  for (size_t i = 0; i < ports.size(); ++i) {
    const bool is_fed = schedule_.ports[i].kind == Schedule::Port::Kind::kFed;
    const int64_t bytes = ValueOf(schedule_.ports[i].bytes, sizes);
    if (schedule_.ports[i].kind == Schedule::Port::Kind::kOnDevice || bytes == 0) continue;
    const Gpu::Residence residence = place_.gpu.Locate(ports[i], bytes);
    Way way = Way::kStaged;
    if (residence == Gpu::Residence::kPinned && (!is_fed || bytes > kSmallFeed)) way = Way::kPinned;
    if (residence == Gpu::Residence::kDevice) {
      const bool is_whole =
          bytes % Transfer::kVectorBytes == 0 && AddressOf(ports[i]) % Transfer::kVectorBytes == 0;
      way = schedule_.copier >= 0 && is_whole && bytes <= kMaxCopierBytes ? Way::kByCopier
                                                                          : Way::kOnDevice;
    }
    staged_bytes += way == Way::kStaged ? bytes + kMaxGap : int64_t{sizeof(Transfer)};
    (is_fed ? feeds_ : fetches_)
        .push_back({static_cast<std::byte*>(ports[i]),
                    place_.arena.address() + layout.port_offsets[i], bytes, way});
  }
  place_.Fit(place_.staging, staged_bytes, /*grows=*/!sizes.empty());
}

void Transfers::Send(const Layout& layout, std::span<void* const> ports,
                     std::span<const int64_t> sizes, Listener& listener) {
  ChooseWays(layout, ports, sizes);
  pending_ = place_.staging.pinned();
  pending_start_ = place_.arena.address();
  pending_bytes_ = 0;
  const auto append = [&](const auto& value) {
    std::memcpy(Stage(pending_start_ + pending_bytes_, sizeof(value)), &value, sizeof(value));
  };
  for (const Amount word : schedule_.words) append(ValueOf(word, sizes));
  const Address list_of_feeds = pending_start_ + pending_bytes_;
  for (const auto& [callers, in_arena, bytes, way, staged] : feeds_) {
    if (way == Way::kByCopier)
      append(Transfer{in_arena, AddressOf(callers), bytes / Transfer::kVectorBytes});
  }
  list_of_fetches_ = pending_start_ + pending_bytes_;
  for (const auto& [callers, in_arena, bytes, way, staged] : fetches_) {
    if (way == Way::kByCopier)
      append(Transfer{AddressOf(callers), in_arena, bytes / Transfer::kVectorBytes});
  }

  for (const Buffer& feed : feeds_) {
    for (int64_t done = 0; feed.way == Way::kStaged && done < feed.bytes; done += kUploadPiece) {
      const int64_t size = std::min(kUploadPiece, feed.bytes - done);
      listener.CopyOnHost(Stage(feed.in_arena + done, size), Bytes(feed.callers + done, size));
      if (pending_bytes_ >= kUploadPiece) Flush();
    }
  }
  Flush();
  // These come after, as they may lie in a gap between those.
  const Driver& driver = Driver::Get();
  for (const auto& [callers, in_arena, bytes, way, staged] : feeds_) {
    if (way == Way::kPinned) driver.upload(in_arena, callers, bytes, place_.stream);
    if (way == Way::kOnDevice) driver.copy(in_arena, AddressOf(callers), bytes, place_.stream);
  }
  RunCopier(list_of_feeds, std::ranges::count(feeds_, Way::kByCopier, &Buffer::way));
}

std::byte* Transfers::Stage(Address in_arena, int64_t bytes) {
  if (pending_bytes_ == 0 || in_arena > pending_start_ + pending_bytes_ + kMaxGap) {
    Flush();
    pending_start_ = in_arena;
  }
  const auto offset = static_cast<int64_t>(in_arena - pending_start_);
  pending_bytes_ = offset + bytes;
  return pending_ + offset;
}

void Transfers::Flush() {
  if (pending_bytes_ > 0)
    Driver::Get().upload(pending_start_, pending_, pending_bytes_, place_.stream);
  pending_ += std::exchange(pending_bytes_, 0);
}

void Transfers::RunCopier(Address list, int64_t count) {
  if (count == 0) return;
  if (!copier_) copier_ = place_.gpu.Load(schedule_.modules[schedule_.copier]);
  copier_->Launch(count * Transfer::kBlocks, {&list, 1}, place_.stream);
}

void Transfers::Fetch() {
  const Driver& driver = Driver::Get();
  RunCopier(list_of_fetches_, std::ranges::count(fetches_, Way::kByCopier, &Buffer::way));
  for (auto& [callers, in_arena, bytes, way, staged] : fetches_) {
    if (way == Way::kOnDevice) driver.copy(AddressOf(callers), in_arena, bytes, place_.stream);
    if (way == Way::kStaged) staged = std::exchange(pending_, pending_ + bytes);
    if (way == Way::kStaged || way == Way::kPinned)
      driver.download(way == Way::kStaged ? staged : callers, in_arena, bytes, place_.stream);
  }
}

void Transfers::Deliver(Listener& listener) const {
  for (const Buffer& fetch : fetches_) {
    if (fetch.way == Way::kStaged)
      listener.CopyOnHost(fetch.callers, Bytes(fetch.staged, fetch.bytes));
  }
}

}  // namespace sluice::cuda
