// Between a session and the entries of a checkpoint. These functions throw `Error`.

#pragma once

#include "runtime/train/input_entries.h"
#include "runtime/train/team.h"
#include "runtime/train/variable_matching.h"

namespace sluice::train {

// To where the session's own warnings go.
Warn WarnThrough(const Session& session);

// Each takes in the ones before it.
enum class Extent : uint8_t { kVariables, kQueues, kIterators };

CheckpointEntries EntriesOf(const Session& session, Extent extent = Extent::kIterators);

// For the chief: its own entries, and those in which other members differ from it.
CheckpointEntries JoinEntries(const Team& team, CheckpointEntries own);

// Only the chief needs to see the file.
CheckpointFile ReadTogether(const Team& team, const std::filesystem::path& path, const Warn& warn);

// The session may keep a copy of `warn`.
Restored RestoreEntries(const Session& session, const Team& team, CheckpointFile file,
                        const std::vector<Wish>& wishes, const RestoreOptions& options,
                        const Warn& warn);

void CopyVariablesFromChief(const Session& session, const Team& team);

}  // namespace sluice::train
