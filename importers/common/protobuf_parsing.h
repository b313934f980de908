// `file` and `kind`, as in "a GraphDef", are for messages.

#pragma once

#include <string>
#include <string_view>

#include "google/protobuf/message.h"

namespace sluice {

// For a message that is parsed piece by piece. The two functions below see to it themselves.
void CheckNodeCount(std::string_view bytes, const std::string& file,
                    const google::protobuf::Descriptor& type);

// False if the bytes are not such a message.
bool ParseBinary(std::string_view bytes, const std::string& file,
                 google::protobuf::Message& message);

// Skips the fields that the schema lacks, unless one looks misspelt. Throws an `Error` that gives
// the line of a mistake.
void ParseText(std::string_view text, const std::string& file, std::string_view kind,
               google::protobuf::Message& message);

}  // namespace sluice
