#include "core/collectives/collectives.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/collectives/open_mpi.h"
#include "core/shape.h"

namespace sluice {

Replica ThisReplica() {
  static const Replica replica = [] {
    const auto read = [](const char* name, int& number) {
      const char* text = std::getenv(name);
      return text != nullptr && absl::SimpleAtoi(text, &number);
    };
    Replica found;
    const bool is_launched = read("OMPI_COMM_WORLD_RANK", found.rank) &&
                             read("OMPI_COMM_WORLD_SIZE", found.count) && found.rank >= 0 &&
                             found.rank < found.count;
    return is_launched ? found : Replica();
  }();
  return replica;
}

namespace collective {
namespace {

// What a replica is about to do.
struct Intent {
  // Where they differ, the last of these is the one to report.
  enum class Kind : uint8_t { kSum, kBroadcast, kEndOfData, kExit, kFailure };

  Intent() = default;
  explicit Intent(Kind kind, std::string_view words = "", DType dtype = kU8, int64_t count = 0)
      : count(count), kind(kind), dtype(dtype) {
    words.copy(text.data(), text.size() - 1);
  }
  bool operator==(const Intent&) const = default;

  std::string Describe() const {
    return absl::StrFormat("the %s of `%s`, %s", kind == Kind::kSum ? "all-reduce" : "broadcast",
                           text.data(), ToString(TensorType{dtype, {count}}));
  }

  int64_t count = 0;
  Kind kind = Kind::kSum;
  DType dtype = kU8;
  std::array<char, 246> text = {};
};
using enum Intent::Kind;

class Job {
 public:
  // It is never destroyed, as it is needed while the process exits.
  static Job& Get() {
    static Job& job = *new Job();
    return job;
  }

  template <typename Transfer>
  void Together(const Intent& intent, const Transfer& transfer) {
    const std::scoped_lock lock(mutex_);
    Meet(intent);
    RequireAgreement(intent);
    transfer(mpi_);
  }

  void Announce(const Intent& intent) {
    const std::scoped_lock lock(mutex_);
    if (intent.kind == kFailure && LastMeetingFailed()) return;
    Meet(intent);
    // The end of the data is no error, and must not hide one.
    if (intent.kind == kEndOfData && Gravest()->kind != kEndOfData) RequireAgreement(intent);
  }

 private:
  Job() : intents_(ThisReplica().count) {
    if (mpi_.is_owned()) on_exit(Exit, this);
  }

  // A process that fails does not wait for the others: `mpirun` ends them.
  static void Exit(int status, void* self) try {
    Job& job = *static_cast<Job*>(self);
    if (status != 0) return;
    job.Announce(Intent(kExit));
    job.mpi_.Finalize();
  } catch (const Error&) {
    return;
  }

  void Meet(const Intent& intent) {
    // One that has exited will meet no one again.
    if (std::ranges::count(intents_, kExit, &Intent::kind) == 0)
      mpi_.Gather(std::as_bytes(std::span(&intent, 1)),
                  std::as_writable_bytes(std::span(intents_)));
  }

  std::vector<Intent>::const_iterator Gravest() const {
    return std::ranges::max_element(intents_, {}, &Intent::kind);
  }

  bool LastMeetingFailed() const {
    if (Gravest()->kind >= kEndOfData) return Gravest()->kind != kEndOfData;
    return std::ranges::count(intents_, intents_[0]) != std::ssize(intents_);
  }

  void RequireAgreement(const Intent& own) const {
    const auto other = std::ranges::find_if(intents_, [&](const Intent& i) { return i != own; });
    if (other == intents_.end()) return;
    const auto gravest = Gravest();
    const int64_t rank = gravest - intents_.begin();
    if (gravest->kind == kFailure)
      Fail("replica-failed", "rank %d has failed: %s", rank, gravest->text.data());
    if (gravest->kind == kExit)
      Fail("replica-failed", "rank %d has exited, while others still need it", rank);
    if (gravest->kind == kEndOfData)
      Fail("replica-out-of-data", "rank %d has come to the end of its data", rank);
    throw Error(Diagnostic{
        .code = "replica-mismatch",
        .message = absl::StrFormat("rank %d is at %s, but rank %d is at %s", ThisReplica().rank,
                                   own.Describe(), other - intents_.begin(), other->Describe()),
        .help = "all ranks must run the same all-reduces, on the same shapes, in the same order"});
  }

  std::mutex mutex_;
  OpenMpi mpi_;
  std::vector<Intent> intents_;  // Of the last meeting, by rank.
};

}  // namespace

void Sum(std::string_view what, DType dtype, int64_t count, const void* own, void* sum) {
  if (ThisReplica().count > 1) {
    Job::Get().Together(Intent(kSum, what, dtype, count),
                        [&](const OpenMpi& mpi) { mpi.Sum(dtype, count, own, sum); });
  } else if (count > 0) {
    std::memmove(sum, own, count * SizeOf(dtype));
  }
}

void AgreeOnSum(std::string_view what, DType dtype, int64_t count) {
  if (ThisReplica().count > 1)
    Job::Get().Together(Intent(kSum, what, dtype, count), [](const OpenMpi&) {});
}

void Broadcast(std::string_view what, std::span<std::byte> bytes, int root) {
  if (ThisReplica().count == 1) return;
  Job::Get().Together(Intent(kBroadcast, what, kU8, std::ssize(bytes)),
                      [&](const OpenMpi& mpi) { mpi.Broadcast(bytes, root); });
}

void AnnounceEndOfData() {
  if (ThisReplica().count > 1) Job::Get().Announce(Intent(kEndOfData));
}

void AnnounceFailure(std::string_view message) {
  if (ThisReplica().count > 1) Job::Get().Announce(Intent(kFailure, message));
}

}  // namespace collective
}  // namespace sluice
