#pragma once

#include "api/library.h"
#include "compiler/aot/request.h"

namespace sluice {

// Looks up the names in the options, and fills in their defaults. It refers to the session.
aot::LibraryRequest ResolveLibrary(const Session& session, const std::filesystem::path& path,
                                   const LibraryOptions& options);

}  // namespace sluice
