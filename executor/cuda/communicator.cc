#include "executor/cuda/communicator.h"

#include <array>
#include <chrono>
#include <thread>

namespace sluice::cuda {
namespace {

// The replicas have just agreed on each sum, so none can be far behind.
constexpr std::chrono::minutes kPatience(5);

struct Identity {
  std::array<std::byte, 128> bytes;
};

struct Nccl {
  template <typename... Parameters>
  using Call = Function<Nccl, Parameters...>;

  static constexpr int kInt64 = 4;
  static constexpr int kFloat32 = 7;
  static constexpr int kFloat64 = 8;
  static constexpr int kSum = 0;

  static const Nccl& Get() {
    static const auto* const nccl = new Nccl{
        Library({"libnccl.so.2"},
                Failure(Failure::Kind::kMissingLibrary, "an all-reduce between GPUs needs NCCL 2",
                        "install it with pip, or name its folder in `LD_LIBRARY_PATH`"))};
    return *nccl;
  }

  void Check(int status, const char* call) const {
    if (status == 0) return;
    const auto text_of = reinterpret_cast<const char* (*)(int)>(library.Find("ncclGetErrorString"));
    throw Failure(Failure::Kind::kFault, std::string("`") + call + "` failed: " + text_of(status),
                  "each replica needs a GPU of its own; `NCCL_DEBUG=WARN` has NCCL say more");
  }

  Library library;

  Call<Identity*> make_identity{this, "ncclGetUniqueId"};
  Call<Handle*, int, Identity, int> join{this, "ncclCommInitRank"};
  Call<Handle> destroy{this, "ncclCommDestroy"};
  Call<Handle> abort{this, "ncclCommAbort"};
  Call<Handle, int*> get_error{this, "ncclCommGetAsyncError"};
  Call<Address, Address, size_t, int, int, Handle, Handle> all_reduce{this, "ncclAllReduce"};
};

}  // namespace

Communicator::Communicator(int rank, int count, const Broadcast& broadcast) {
  const Nccl& nccl = Nccl::Get();
  Identity identity = {};
  if (rank == 0) nccl.make_identity(&identity);
  broadcast(identity.bytes);
  Handle handle = nullptr;
  nccl.join(&handle, count, identity, rank);
  handle_ = handle;
}

Communicator::~Communicator() {
  if (handle_ != nullptr) Nccl::Get().destroy.Try(handle_);
}

void Communicator::RequireAlive() const {
  if (handle_ == nullptr)
    throw Failure(Failure::Kind::kFault, "an earlier all-reduce between the GPUs was given up",
                  "start the job again, from its last checkpoint");
}

void Communicator::Await(Handle stream, const std::function<void()>& poll) const try {
  const Nccl& nccl = Nccl::Get();
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  // A replica that has died leaves the others' kernels waiting for ever.
  while (Driver::Get().query_stream.Try(stream) == Driver::kNotReady) {
    RequireAlive();
    int status = 0;
    nccl.get_error(handle_, &status);
    nccl.Check(status, nccl.all_reduce.name());
    if (std::chrono::steady_clock::now() > deadline)
      throw Failure(Failure::Kind::kFault, "a replica has not taken part in an all-reduce for " +
                                               std::to_string(kPatience.count()) + " minutes");
    poll();
    std::this_thread::yield();
  }
} catch (...) {
  if (Handle handle = handle_.exchange(nullptr)) Nccl::Get().abort.Try(handle);
  throw;
}

void Communicator::EnqueueSum(Element element, int64_t bytes, Address own, Address sum,
                              Handle stream) const {
  RequireAlive();
  const bool is_single = element == Element::kF32;
  const int wide = element == Element::kF64 ? Nccl::kFloat64 : Nccl::kInt64;
  Nccl::Get().all_reduce(own, sum, bytes / (is_single ? 4 : 8), is_single ? Nccl::kFloat32 : wide,
                         Nccl::kSum, handle_, stream);
}

}  // namespace sluice::cuda
