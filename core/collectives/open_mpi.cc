#include "core/collectives/open_mpi.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr const char* kLibrary = "libmpi.so.40";
// From its mpi.h.
constexpr int kThreadSerialized = 2;
constexpr uintptr_t kInPlace = 1;
constexpr size_t kMaxErrorString = 256;

// MPI counts in `int`.
constexpr int64_t kMaxCount = int64_t{1} << 30;
// A replica that is later than this is compiling, saving or short of a processor.
constexpr std::chrono::milliseconds kPatience(2);
constexpr std::chrono::microseconds kNap(100);

void* OpenLibrary() {
  // Its plug-ins look for its symbols globally.
  if (void* library = dlopen(kLibrary, RTLD_NOW | RTLD_GLOBAL)) return library;
  throw Error(Diagnostic{
      .code = "mpi-error",
      .message =
          std::string("this process is one of several, but cannot load Open MPI: ") + dlerror(),
      .help = "install Debian's `openmpi-bin` on every machine of the job"});
}

}  // namespace

template <typename Pointer>
Pointer OpenMpi::Find(const char* symbol) const {
  void* address = dlsym(library_, symbol);
  if (address == nullptr) Fail("mpi-error", "`%s` has no symbol `%s`", kLibrary, symbol);
  return reinterpret_cast<Pointer>(address);
}

OpenMpi::OpenMpi()
    : library_(OpenLibrary()),
      byte_(Find("ompi_mpi_byte")),
      f32_(Find("ompi_mpi_float")),
      f64_(Find("ompi_mpi_double")),
      i64_(Find("ompi_mpi_int64_t")),
      add_(Find("ompi_mpi_op_sum")),
      gather_(Find<decltype(gather_)>("MPI_Iallgather")),
      test_(Find<decltype(test_)>("MPI_Test")),
      reduce_(Find<decltype(reduce_)>("MPI_Allreduce")),
      broadcast_(Find<decltype(broadcast_)>("MPI_Bcast")),
      finalize_(Find<decltype(finalize_)>("MPI_Finalize")) {
  int is_initialized = 0;
  Check(Find<int (*)(int*)>("MPI_Initialized")(&is_initialized));
  is_owned_ = is_initialized == 0;
  if (int granted = 0; is_owned_) {
    Check(Find<int (*)(int*, char***, int, int*)>("MPI_Init_thread")(nullptr, nullptr,
                                                                     kThreadSerialized, &granted));
  }
  Check(Find<int (*)(Handle, Handle*)>("MPI_Comm_dup")(Find("ompi_mpi_comm_world"), &replicas_));
  Check(Find<int (*)(Handle, Handle)>("MPI_Comm_set_errhandler")(replicas_,
                                                                 Find("ompi_mpi_errors_return")));
}

void OpenMpi::Gather(std::span<const std::byte> own, std::span<std::byte> all) const {
  const int size = static_cast<int>(own.size());
  Handle request = nullptr;
  Check(gather_(own.data(), size, byte_, all.data(), size, byte_, replicas_, &request));
  const auto start = std::chrono::steady_clock::now();
  for (int is_done = 0;;) {
    Check(test_(&request, &is_done, nullptr));
    if (is_done) return;
    std::chrono::steady_clock::now() - start < kPatience ? std::this_thread::yield()
                                                         : std::this_thread::sleep_for(kNap);
  }
}

void OpenMpi::Sum(DType dtype, int64_t count, const void* own, void* sum) const {
  Handle type = i64_;
  if (IsFloat(dtype)) type = dtype == kF32 ? f32_ : f64_;
  for (int64_t first = 0; first < count; first += kMaxCount) {
    const int64_t offset = first * SizeOf(dtype);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const void* from = own == sum ? reinterpret_cast<const std::byte*>(kInPlace)
                                  : static_cast<const std::byte*>(own) + offset;
    Check(reduce_(from, static_cast<std::byte*>(sum) + offset,
                  static_cast<int>(std::min(count - first, kMaxCount)), type, add_, replicas_));
  }
}

void OpenMpi::Broadcast(std::span<std::byte> bytes, int root) const {
  while (!bytes.empty()) {
    const int count = static_cast<int>(std::min<int64_t>(std::ssize(bytes), kMaxCount));
    Check(broadcast_(bytes.data(), count, byte_, root, replicas_));
    bytes = bytes.subspan(count);
  }
}

void OpenMpi::Check(int result) const {
  if (result == 0) return;
  std::array<char, kMaxErrorString> reason = {};
  int length = 0;
  Find<int (*)(int, char*, int*)>("MPI_Error_string")(result, reason.data(), &length);
  Fail("mpi-error", "Open MPI failed: %s", reason.data());
}

}  // namespace sluice
