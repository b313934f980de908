// Definition sites as they go into a file that may be passed on: a saved graph, a library, a page
// or a trace. They keep the file's relative name, the line and the function. They lose the text of
// the line, and whatever tells how the author's machine is laid out.

#pragma once

#include <string>
#include <vector>

#include "core/diagnostics/definition_site.h"
#include "core/diagnostics/diagnostic.h"

namespace sluice {

// A relative path that stays below its starting point is kept. Any other is cut to its last part.
std::string PortablePath(const std::string& path);

SourceFrame Portable(SourceFrame frame);
DefinitionSite::Text Portable(DefinitionSite::Text site);
Subject Portable(Subject subject);

// Of a node's error, whose words may name the file that defined the node, or the `files` it reads.
Diagnostic Portable(Diagnostic defect, const DefinitionSite& site, std::vector<std::string> files);

}  // namespace sluice
