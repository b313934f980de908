#include "runtime/train/session_entries.h"

#include "core/io/checksum.h"
#include "runtime/session/session_state.h"
#include "runtime/train/layer_records.h"
#include "runtime/warnings/warning_log.h"

namespace sluice::train {
namespace {

constexpr const char* kRanksKey = "sluice:ranks";

std::string PrefixOfRank(int rank) { return absl::StrFormat("sluice:rank:%d:", rank); }

int64_t RanksOf(const CheckpointEntries& entries) {
  const auto ranks = entries.find(kRanksKey);
  const bool is_given = ranks != entries.end() && ranks->second.type() == TensorType{kI64, {}};
  return is_given ? ranks->second.item<int64_t>() : 1;
}

void PutOwnEntriesFirst(int rank, CheckpointEntries& entries) {
  const std::string prefix = PrefixOfRank(rank);
  for (const auto& [key, tensor] : CheckpointEntries(entries)) {
    if (key.starts_with(prefix)) entries[key.substr(prefix.size())] = tensor;
  }
}

}  // namespace

Warn WarnThrough(const Session& session) {
  // A log of its own each time, as the session's would report only the first damaged file.
  return [options = SessionState::Of(session).options().warnings](const Diagnostic& warning) {
    WarningLog(options).Raise({warning});
  };
}

CheckpointEntries EntriesOf(const Session& session, Extent extent) {
  const Graph& graph = session.graph();
  std::vector<Queue> queues =
      extent >= Extent::kQueues ? Queue::AllIn(graph) : std::vector<Queue>();
  std::erase_if(queues,
                [](const Queue& queue) { return queue.handle().dtype() == DType::kUnknown; });
  const Snapshot snapshot = TakeSnapshot(
      session, SavedVariables(graph),
      extent >= Extent::kIterators ? Iterator::AllIn(graph) : std::vector<Iterator>(), queues);
  CheckpointEntries entries;
  for (const auto& [variable, value] : snapshot.variables) {
    if (variable.name().starts_with(kReservedPrefix))
      Fail("invalid-argument", "a checkpoint cannot hold a variable called `%s`", variable.name());
    entries[(value ? "" : kUnsetPrefix) + variable.name()] = value.value_or(Tensor());
  }
  AddLayerRecords(snapshot, entries);
  AddInputEntries(snapshot, entries);
  return entries;
}

CheckpointEntries JoinEntries(const Team& team, CheckpointEntries own) {
  if (team.size() == 1) return own;
  const auto checksum = [](const Tensor& tensor) -> int64_t { return Crc32c(tensor.bytes()); };
  std::vector<int64_t> of_chief;
  for (const auto& [key, tensor] : own) of_chief.push_back(team.is_chief() ? checksum(tensor) : 0);
  team.Sum("the checksums of a checkpoint", of_chief);
  CheckpointEntries differences;
  auto expected = of_chief.begin();
  for (const auto& [key, tensor] : own) {
    if (!team.is_chief() && checksum(tensor) != *expected++)
      differences[PrefixOfRank(team.rank()) + key] = tensor;
  }
  for (int rank = 1; rank < team.size(); ++rank)
    own.merge(team.From(rank, "a rank's own state", differences));
  own[kRanksKey] = int64_t{team.size()};
  return own;
}

CheckpointFile ReadTogether(const Team& team, const std::filesystem::path& path, const Warn& warn) {
  CheckpointFile file = team.is_chief() ? ReadCheckpointFile(path, warn) : CheckpointFile();
  return {team.From(0, "the name of a checkpoint", file.path.string()),
          team.From(0, "a checkpoint", std::move(file.entries)), std::move(file.foreign)};
}

Restored RestoreEntries(const Session& session, const Team& team, CheckpointFile file,
                        const std::vector<Wish>& wishes, const RestoreOptions& options,
                        const Warn& warn) {
  const int64_t ranks = RanksOf(file.entries);
  if (ranks == team.size()) PutOwnEntriesFirst(team.rank(), file.entries);
  Snapshot snapshot = MatchVariables(file, wishes, options);
  if (options.positions && ranks == team.size()) {
    MatchInputs(file, session.graph(), "", warn, snapshot);
  } else if (options.positions && team.is_chief()) {
    MatchInputs(file, session.graph(),
                absl::StrFormat("was saved by %s, and this job has %d", CountOf(ranks, "rank"),
                                team.size()),
                warn, snapshot);
  }
  ApplySnapshot(session, snapshot);
  Restored restored = {.file = file.path};
  for (const auto& [variable, value] : snapshot.variables) {
    if (!value) restored.untouched.push_back(variable.name());
  }
  return restored;
}

void CopyVariablesFromChief(const Session& session, const Team& team) {
  if (team.size() == 1) return;
  CheckpointEntries entries;
  if (team.is_chief()) entries = EntriesOf(session, Extent::kVariables);
  const CheckpointFile sent = {"of rank 0", team.From(0, "the variables", std::move(entries))};
  if (!team.is_chief()) ApplySnapshot(session, MatchVariables(sent, AllOf(session.graph()), {}));
}

}  // namespace sluice::train
