#include "runtime/train/checkpoint.h"

#include "ops/mirroring.h"
#include "runtime/train/folder_writer.h"
#include "runtime/train/session_entries.h"

namespace sluice {
namespace {

train::Team TeamOf(const Session& session) {
  return IsMirrored(session.graph()) ? train::Team::OfAllReplicas() : train::Team::Alone();
}

int64_t StepOf(const CheckpointEntries& entries) {
  const auto step = entries.find("global_step");
  if (step != entries.end() && step->second.rank() == 0 && IsInteger(step->second.dtype()))
    return step->second.Cast(kI64).item<int64_t>();
  throw Error(Diagnostic{.code = "invalid-argument",
                         .message = "the graph has no `global_step` to number the checkpoint by",
                         .help = "pass a step to `Save`"});
}

}  // namespace

absl::Status SaveCheckpoint(const Session& session, const std::filesystem::path& file) {
  const train::Team team = TeamOf(session);
  return team.InStep([&] {
    CheckpointEntries entries = train::JoinEntries(team, train::EntriesOf(session));
    if (team.is_chief()) WriteCheckpointFile(file, std::move(entries));
  });
}

absl::StatusOr<Restored> RestoreCheckpoint(const Session& session,
                                           const std::filesystem::path& path,
                                           const RestoreOptions& options) {
  const train::Team team = TeamOf(session);
  Restored restored;
  absl::Status status = team.InStep([&] {
    const train::Warn warn = train::WarnThrough(session);
    restored = train::RestoreEntries(session, team, train::ReadTogether(team, path, warn),
                                     train::AllOf(session.graph()), options, warn);
  });
  if (!status.ok()) return status;
  return restored;
}

CheckpointFolder::CheckpointFolder(std::filesystem::path path, int64_t keep)
    : path_(std::move(path)), keep_(keep), writer_(std::make_shared<train::FolderWriter>(path_)) {}

absl::StatusOr<std::filesystem::path> CheckpointFolder::Save(const Session& session,
                                                             std::optional<int64_t> step) const {
  const train::Team team = TeamOf(session);
  absl::Status status = team.InStep([&] {
    const std::scoped_lock in_order(writer_->mutex());
    CheckpointEntries entries = train::JoinEntries(team, train::EntriesOf(session));
    if (!step) step = StepOf(entries);
    if (team.is_chief()) writer_->Add(session, *step, keep_, std::move(entries));
  });
  if (!status.ok()) return status;
  return CheckpointPath(path_, step.value());
}

absl::StatusOr<std::map<int64_t, std::filesystem::path>> CheckpointFolder::List() const {
  return CatchErrors([&] { return CheckpointsIn(path_); });
}

bool CheckpointFolder::empty() const {
  const auto files = List();
  return files.ok() && files->empty();
}

absl::Status BroadcastVariables(const Session& session) {
  const train::Team team = train::Team::OfAllReplicas();
  return team.InStep([&] { train::CopyVariablesFromChief(session, team); });
}

}  // namespace sluice
