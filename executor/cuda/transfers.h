#pragma once

#include <memory>
#include <span>
#include <vector>

#include "executor/cuda/layout.h"
#include "executor/cuda/listener.h"

namespace sluice::cuda {

// Moves a run's feeds into the arena and its fetches out of it, each by the quickest way for where
// its buffer lies. A graph's addresses then never depend on the caller's.
class Transfers {
 public:
  Transfers(const Schedule& schedule, Workplace& place) : schedule_(schedule), place_(place) {}

  // These two put their copies on the stream.
  void Send(const Layout& layout, std::span<void* const> ports, std::span<const int64_t> sizes,
            Listener& listener);
  void Fetch();
  // When the stream has ended.
  void Deliver(Listener& listener) const;

 private:
  enum class Way : uint8_t { kStaged, kPinned, kOnDevice, kByCopier };
  struct Buffer {
    std::byte* callers;
    Address in_arena;
    int64_t bytes;
    Way way;
    std::byte* staged = nullptr;
  };

  void ChooseWays(const Layout& layout, std::span<void* const> ports,
                  std::span<const int64_t> sizes);
  // The staging memory for bytes of the arena. They are sent together with those before them, if
  // they are near.
  std::byte* Stage(Address in_arena, int64_t bytes);
  void Flush();
  void RunCopier(Address list, int64_t count);

  const Schedule& schedule_;
  Workplace& place_;
  std::shared_ptr<const Module> copier_;
  std::vector<Buffer> feeds_;
  std::vector<Buffer> fetches_;
  Address list_of_fetches_ = 0;
  // What has been staged and not sent.
  Address pending_start_ = 0;
  int64_t pending_bytes_ = 0;
  std::byte* pending_ = nullptr;
};

}  // namespace sluice::cuda
