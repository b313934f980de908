#include "core/cuda/communicator.h"

#include <array>

namespace sluice::cuda {
namespace {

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
                        "install it, and name its folder in `LD_LIBRARY_PATH`"))};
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
  Call<Address, Address, size_t, int, int, Handle, Handle> all_reduce{this, "ncclAllReduce"};
};

}  // namespace

Communicator::Communicator(int rank, int count, const Broadcast& broadcast) {
  const Nccl& nccl = Nccl::Get();
  Identity identity = {};
  if (rank == 0) nccl.make_identity(&identity);
  broadcast(identity.bytes);
  nccl.join(&handle_, count, identity, rank);
}

Communicator::~Communicator() { Nccl::Get().destroy.Try(handle_); }

void Communicator::EnqueueSum(Element element, int64_t bytes, Address own, Address sum,
                              Handle stream) const {
  const bool is_single = element == Element::kF32;
  const int wide = element == Element::kF64 ? Nccl::kFloat64 : Nccl::kInt64;
  Nccl::Get().all_reduce(own, sum, bytes / (is_single ? 4 : 8), is_single ? Nccl::kFloat32 : wide,
                         Nccl::kSum, handle_, stream);
}

}  // namespace sluice::cuda
