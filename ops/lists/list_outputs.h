#pragma once

namespace sluice {

// A recorded graph has no type for a list. This attribute of a node has the positions of its
// outputs that will be lists once it is expanded.
inline constexpr const char* kListOutputsAttribute = "list.outputs";

}  // namespace sluice
