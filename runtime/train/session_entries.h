// Between a session and the entries of a checkpoint. These functions throw `Error`.

#pragma once

#include "runtime/train/team.h"
#include "runtime/train/variable_matching.h"

namespace sluice::train {

using Warn = std::function<void(const Diagnostic&)>;

// To where the session's own warnings go.
Warn WarnThrough(const Session& session);

CheckpointEntries EntriesOf(const Session& session, bool with_positions = true);

bool HasPositions(const CheckpointEntries& entries);

// For the chief: its own entries, and those in which other members differ from it.
CheckpointEntries JoinEntries(const Team& team, CheckpointEntries own);

// Only the chief needs to see the file.
CheckpointFile ReadTogether(const Team& team, const std::filesystem::path& path, const Warn& warn);

Restored RestoreEntries(const Session& session, const Team& team, CheckpointFile file,
                        const std::vector<Wish>& wishes, const RestoreOptions& options,
                        const Warn& warn);

void CopyVariablesFromChief(const Session& session, const Team& team);

}  // namespace sluice::train
