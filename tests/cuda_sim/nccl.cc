// The stand-in for NCCL. Each rank is a process, and they meet in shared memory.

#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <random>
#include <span>

#include "tests/cuda_sim/dense.h"
#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

constexpr std::string_view kIdPrefix = "/cuda-sim-";
constexpr auto kPatience = std::chrono::minutes(5);

// What one rank shows the others. It starts as zeros.
struct Seat {
  std::atomic<pid_t> process;
  std::atomic<uint64_t> meetings;  // How many it has come to.
  std::atomic<bool> left;
  uint64_t count;
  ncclDataType_t type;
  alignas(8) std::array<std::byte, 1 << 18> values;
};

class Communicator {
 public:
  Communicator(const std::string& name, int size, int rank) : rank_(rank) {
    size_t bytes = size * sizeof(Seat);
    int file = shm_open(name.c_str(), O_RDWR | O_CREAT, 0600);
    void* mapped = file >= 0 && ftruncate(file, bytes) == 0
                       ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    std::string reason = std::strerror(errno);
    if (file >= 0) close(file);
    if (mapped == MAP_FAILED) Fail(CUDA_ERROR_LAUNCH_FAILED, "cannot share ", name, ": ", reason);
    seats_ = {static_cast<Seat*>(mapped), static_cast<size_t>(size)};
    Require(seats_[rank].process.exchange(getpid()) == 0, "two processes are rank ", rank);
    Meet();
    shm_unlink(name.c_str());
  }

  ~Communicator() {
    seats_[rank_].left = true;
    munmap(seats_.data(), seats_.size_bytes());
  }

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Every rank adds in the same order, and so gets the same bits.
  template <typename T>
  void Sum(const std::byte* from, std::byte* to, uint64_t count, ncclDataType_t type) {
    Seat& mine = seats_[rank_];
    mine.count = count;
    mine.type = type;
    uint64_t chunk = mine.values.size() / sizeof(T);
    for (uint64_t first = 0; first < count; first += chunk) {
      uint64_t size = std::min(chunk, count - first);
      std::memcpy(mine.values.data(), from + (first * sizeof(T)), size * sizeof(T));
      Meet();
      T* sums = reinterpret_cast<T*>(to) + first;
      for (const Seat& seat : seats_) {
        if (seat.count != count || seat.type != type) {
          Fail(CUDA_ERROR_LAUNCH_FAILED, "the ranks' counts or types do not match: ", count,
               " here, and ", seat.count, " on rank ", &seat - seats_.data());
        }
        const auto* values = reinterpret_cast<const T*>(seat.values.data());
        bool starts = &seat == seats_.data();
        for (uint64_t i = 0; i < size; ++i) sums[i] = starts ? values[i] : sums[i] + values[i];
      }
      Meet();
    }
  }

 private:
  void Meet() {
    uint64_t meeting = ++seats_[rank_].meetings;
    auto deadline = std::chrono::steady_clock::now() + kPatience;
    for (const Seat& seat : seats_) {
      while (seat.meetings < meeting) {
        bool gone = seat.left || (seat.process != 0 && kill(seat.process, 0) != 0);
        if ((gone && seat.meetings < meeting) || std::chrono::steady_clock::now() > deadline) {
          Fail(CUDA_ERROR_LAUNCH_FAILED, "rank ", &seat - seats_.data(),
               gone ? " has left" : " does not take part");
        }
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    }
  }

  std::span<Seat> seats_;
  int rank_;
};

Handles<ncclComm_t, std::unique_ptr<Communicator>> communicators("communicator");

ncclResult_t Status(CUresult result) {
  if (result == CUDA_SUCCESS) return ncclSuccess;
  bool argument = result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE ||
                  result == CUDA_ERROR_NOT_SUPPORTED;
  return argument ? ncclInvalidArgument : ncclUnhandledCudaError;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclSuccess) return "no error";
  if (result == ncclRemoteError) return "remote process exited or there was a network error";
  return result == ncclInvalidArgument ? "invalid argument" : "unhandled cuda error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  Join(kIdPrefix, getpid(), "-", std::random_device()()).copy(id->internal, sizeof(id->internal));
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  return Status(Call(__func__, [&](Device& device) {
    device.RequireNoCapture("creating a communicator");
    Require(rank >= 0 && rank < size, "there is no rank ", rank, " among ", size);
    std::string name(id.internal, strnlen(id.internal, sizeof(id.internal)));
    Require(name.starts_with(kIdPrefix), "the id is not from ncclGetUniqueId");
    *communicator = communicators.Add(std::make_unique<Communicator>(name, size, rank));
  }));
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  return Status(CallWithoutContext(__func__, [&](Device& device) {
    if (device.failure == CUDA_SUCCESS) device.DrainAll();
    communicators.Remove(communicator);
  }));
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  return Status(CallWithoutContext(__func__, [&](Device& device) {
    for (auto& [handle, stream] : device.streams.all()) stream.is_stuck = false;
    communicators.Remove(communicator);
  }));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error) {
  return Status(CallWithoutContext(__func__, [&](Device&) {
    communicators[communicator];
    *error = LosesRank() ? ncclRemoteError : ncclSuccess;
  }));
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  return Status(Call(__func__, [&](Device& device) {
    communicators[communicator];
    auto sum = &Communicator::Sum<float>;
    if (type == ncclFloat64) sum = &Communicator::Sum<double>;
    if (type == ncclInt64) sum = &Communicator::Sum<uint64_t>;
    if (operation != ncclSum || (type != ncclFloat32 && type != ncclFloat64 && type != ncclInt64)) {
      Fail(CUDA_ERROR_NOT_SUPPORTED, "only sums of f32, f64 and i64 are simulated");
    }
    if (count == 0) return;
    Array source{"the source",
                 AddressOf(from),
                 type == ncclFloat32 ? 4 : 8,
                 {{static_cast<int64_t>(count), 1}}};
    Array destination{"the destination", AddressOf(to), source.element_size, source.axes};
    source.Check(device.memory, 1);
    destination.Check(device.memory, 1);
    Require(from == to || !source.Overlaps(destination), "the buffers overlap in part");
    if (LosesRank()) {
      device.StreamOf(stream).is_stuck = true;
      return;
    }
    auto run = [=, &memory = device.memory] {
      std::invoke(sum, communicators[communicator],
                  memory.Resolve(source.address, source.Bytes(), source.name),
                  memory.Resolve(destination.address, source.Bytes(), destination.name), count,
                  type);
    };
    device.counters.library_calls += device.Submit(stream, {"ncclAllReduce", run});
  }));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
