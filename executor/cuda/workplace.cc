#include "executor/cuda/workplace.h"

#include <chrono>
#include <cstdlib>
#include <string_view>

namespace sluice::cuda {
namespace {

constexpr std::chrono::milliseconds kPollInterval(10);

bool AreGraphsWanted() {
  const char* setting = std::getenv("SLUICE_CUDA_GRAPHS");
  return setting == nullptr || std::string_view(setting) != "0";
}

// What workplaces that have closed leave to later ones.
struct Spares {
  struct Stream {
    Handle handle;
    std::optional<Blas> blas;
    std::optional<Dnn> dnn;
  };

  static Spares& Get() {
    static auto* const spares = new Spares;
    return *spares;
  }

  std::mutex mutex;
  std::multimap<const Gpu*, Stream> streams;
};

}  // namespace

Workplace::Workplace(Gpu& gpu, std::function<void()> poll)
    : gpu(gpu), poll(std::move(poll)), uses_graphs(AreGraphsWanted()) {
  const Gpu::Use use(gpu);
  const std::scoped_lock lock(Spares::Get().mutex);
  if (const auto spare = Spares::Get().streams.extract(&gpu)) {
    stream = spare.mapped().handle;
    blas = spare.mapped().blas;
    dnn = spare.mapped().dnn;
  } else {
    Driver::Get().create_stream(&stream, Driver::kNonBlockingStream);
  }
}

Workplace::~Workplace() try {
  const std::scoped_lock lock(Spares::Get().mutex);
  Spares::Get().streams.insert({&gpu, {stream, blas, dnn}});
} catch (...) {
  return;
}

std::unique_lock<std::timed_mutex> Workplace::TakeTurn() {
  std::unique_lock turn(mutex, std::try_to_lock);
  while (!turn.owns_lock() && !turn.try_lock_for(kPollInterval)) poll();
  return turn;
}

void Workplace::Fit(Memory& memory, int64_t bytes, bool grows) {
  if (memory.bytes() >= bytes) return;
  if (&memory != &staging) ++reallocations;
  const Memory::Place place = &memory == &arena ? Memory::Place::kDevice : Memory::Place::kPinned;
  memory = Memory();  // First, so that the old and the new are never held together.
  try {
    memory = Memory(gpu, grows ? bytes + (bytes / 2) : bytes, place);
  } catch (const Failure& failure) {
    if (!grows || failure.kind() != Failure::Kind::kOutOfMemory) throw;
    memory = Memory(gpu, bytes, place);
  }
}

}  // namespace sluice::cuda
