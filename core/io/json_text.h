// JSON as text, where it is too long to be worth a tree.

#pragma once

#include <string>
#include <string_view>

namespace sluice {

// `text`, with U+FFFD for whatever is not UTF-8. Names come from users' files, and may be any
// bytes.
std::string ValidUtf8(std::string_view text);

// A JSON string in ASCII, with its quotes. It has no `<`, so it may stand in an HTML element too.
std::string QuotedJson(std::string_view text);

// How deep its arrays and objects nest. Each level takes a parser a hundred times its one byte.
size_t JsonDepth(std::string_view json);

}  // namespace sluice
