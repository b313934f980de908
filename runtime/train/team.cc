#include "runtime/train/team.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/collectives/collectives.h"
#include "core/io/checksum.h"

namespace sluice::train {
namespace {

template <typename Container>
void BroadcastResizing(std::string_view what, Container& elements, int root) {
  size_t size = elements.size();
  collective::Broadcast(what, std::as_writable_bytes(std::span(&size, 1)), root);
  elements.resize(size);
  collective::Broadcast(what, std::as_writable_bytes(std::span(elements)), root);
}

void Announce(std::string_view failure) try {
  collective::AnnounceFailure(failure);
} catch (const Error&) {
  return;  // The first failure is the one to report.
}

}  // namespace

absl::Status Team::InStep(const std::function<void()>& body) const {
  return CatchErrors([&] {
    Meet();
    try {
      body();
    } catch (const StatusError& failure) {
      if (size() > 1) Announce(failure.what());
      return failure.status();
    } catch (const std::exception& failure) {
      if (size() > 1) Announce(failure.what());
      throw;
    }
    Meet();
    return absl::OkStatus();
  });
}

void Team::Meet() const { Sum("a barrier", std::span<int64_t>()); }

void Team::Sum(std::string_view what, std::span<int64_t> numbers) const {
  if (size() > 1) collective::Sum(what, kI64, std::ssize(numbers), numbers.data(), numbers.data());
}

void Team::Sum(std::string_view what, std::span<double> numbers) const {
  if (size() > 1) collective::Sum(what, kF64, std::ssize(numbers), numbers.data(), numbers.data());
}

std::string Team::From(int root, std::string_view what, std::string text) const {
  if (size() > 1) BroadcastResizing(what, text, root);
  return text;
}

CheckpointEntries Team::From(int root, std::string_view what, CheckpointEntries entries) const {
  if (size() == 1) return entries;
  // For each tensor: the length of its name, its element type, its rank and its sizes.
  Dims index;
  std::string names;
  for (const auto& [name, tensor] : entries) {
    names += name;
    index.insert(index.end(),
                 {std::ssize(name), static_cast<int64_t>(tensor.dtype()), tensor.rank()});
    index.insert(index.end(), tensor.dims().begin(), tensor.dims().end());
  }
  BroadcastResizing(what, index, root);
  BroadcastResizing(what, names, root);
  if (rank() != root) {
    entries.clear();
    size_t start = 0;
    for (auto row = index.begin(); row != index.end(); start += row[0], row += 3 + row[2]) {
      entries[names.substr(start, row[0])] =
          Tensor::Uninitialized(static_cast<DType>(row[1]), Dims(row + 3, row + 3 + row[2]));
    }
  }
  for (auto& [name, tensor] : entries) collective::Broadcast(what, tensor.mutable_bytes(), root);
  return entries;
}

// `mpirun` binds each rank to a core, to a socket or to nothing.
int Team::FairThreads() const {
  struct {
    std::array<char, 256> host;
    cpu_set_t processors;
  } place = {};
  gethostname(place.host.data(), place.host.size());
  sched_getaffinity(0, sizeof(place.processors), &place.processors);
  std::vector<int64_t> places(size());
  places[rank()] = Crc32c(std::as_bytes(std::span(&place, 1)));
  Sum("the ranks' processors", places);
  const auto sharers = static_cast<int>(std::ranges::count(places, places[rank()]));
  return std::max(CPU_COUNT(&place.processors) / sharers, 1);
}

}  // namespace sluice::train
