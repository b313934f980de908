#include "runtime/train/folder_writer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/io/output_file.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/session_state.h"
#include "runtime/train/folder_lock.h"
#include "runtime/train/lost_weights.h"
#include "runtime/train/variable_matching.h"

namespace sluice::train {
namespace {

using Path = std::filesystem::path;

std::optional<CheckpointFile> NewestWholeIn(const Path& folder) try {
  return ReadCheckpointFile(folder, [](const Diagnostic&) {});
} catch (const Error& error) {
  if (error.diagnostics().front().code != "invalid-file") throw;
  return std::nullopt;
}

bool HasSameVariables(const CheckpointEntries& stored, const CheckpointEntries& entries) {
  return std::ranges::all_of(stored, [&](const auto& entry) {
    const auto own = entries.find(entry.first);
    return entry.first.starts_with(kReservedPrefix) ||
           (own != entries.end() && own->second.IdenticalTo(entry.second));
  });
}

Path NewAbandonedFolder(const Path& folder) {
  for (int64_t number = 1;; ++number) {
    Path path = folder / absl::StrFormat("abandoned-%d", number);
    if (std::error_code ignored; exists(symlink_status(path, ignored))) continue;
    CreateFolder(path);
    return path;
  }
}

void RequireMoved(const std::error_code& error, const Path& file, const Path& folder) {
  if (!error) return;
  Fail("unwritable-file", "cannot move the abandoned checkpoint `%s` to `%s`: %s", file.string(),
       folder.string(), error.message());
}

// Keeps the checkpoints from `step` on in a subfolder. The newest of them stays in place until the
// end, so a kill on the way leaves the folder restoring what it did before.
void AddAndAbandonLater(const Path& folder, int64_t step, int64_t keep, CheckpointEntries entries) {
  const std::map<int64_t, Path> files = CheckpointsIn(folder);
  const Path abandoned = NewAbandonedFolder(folder);
  const Path replaced = CheckpointPath(folder, step);
  const Path kept = abandoned / replaced.filename();
  std::error_code error;
  try {
    if (exists(replaced, error)) {
      create_hard_link(replaced, kept, error);
      if (error) copy_file(replaced, kept, error);
      RequireMoved(error, replaced, abandoned);
    }
    AddCheckpoint(folder, step, keep, std::move(entries));
  } catch (const Error&) {
    // A copy that failed is litter, and so is a link to a file that is still in place.
    if (error || equivalent(replaced, kept, error)) remove(kept, error);
    remove(abandoned, error);  // Only if it is empty.
    throw;
  }
  for (auto later = files.upper_bound(step); later != files.end(); ++later) {
    rename(later->second, abandoned / later->second.filename(), error);
    RequireMoved(error, later->second, abandoned);
  }
}

}  // namespace

// This process's hold on a folder.
struct FolderWriter::Claim {
  explicit Claim(const Path& folder) : lock(folder) {}

  FolderLock lock;
  const SessionState* session = nullptr;  // The last to use it. It is only compared.

  std::mutex adding;
  std::pair<int64_t, uint64_t> last_added = {-1, 0};  // The step, and the session's history.
};

void FolderWriter::Lock(const Session& session) {
  static auto* const mutex = new std::mutex;
  static auto* const claims = new std::vector<std::weak_ptr<Claim>>;
  const SessionState* state = &SessionState::Of(session);
  const std::scoped_lock lock(*mutex);
  // The folder may have been removed and made again.
  if (claim_ && !claim_->lock.Holds(folder_)) claim_.reset();
  std::erase_if(*claims, [](const std::weak_ptr<Claim>& claim) { return claim.expired(); });
  for (const std::weak_ptr<Claim>& each : *claims) {
    const std::shared_ptr<Claim> claim = each.lock();
    if (claim && claim->session == state && claim->lock.Holds(folder_)) claim_ = claim;
  }
  if (!claim_) {
    claim_ = std::make_shared<Claim>(folder_);
    claims->push_back(claim_);
  }
  claim_->session = state;
}

void FolderWriter::Add(const Session& session, int64_t step, int64_t keep,
                       CheckpointEntries entries) {
  Lock(session);
  const std::scoped_lock lock(claim_->adding);
  const uint64_t history = SessionState::Of(session).host_ops().history();
  const std::map<int64_t, Path> files = CheckpointsIn(folder_);
  const int64_t newest = files.empty() ? -1 : files.rbegin()->first;
  bool abandons = !files.empty() && newest > step;
  // There is nothing to check if this session saved the newest, and has only gone on since.
  if (!files.empty() && claim_->last_added != std::pair(newest, history)) {
    const std::optional<CheckpointFile> stored = NewestWholeIn(folder_);
    if (stored) RequireNoLostWeights(*stored, TypesIn(entries));
    abandons |= newest == step && !(stored && stored->path == files.at(step) &&
                                    HasSameVariables(stored->entries, entries));
  }
  if (abandons) {
    AddAndAbandonLater(folder_, step, keep, std::move(entries));
    claim_->lock.Sync();
  } else {
    AddCheckpoint(folder_, step, keep, std::move(entries));
  }
  claim_->last_added = {step, history};
}

}  // namespace sluice::train
