#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"

namespace sluice {

// Up to `most` elements, or all up to the end, as in "0,1|5,6 2|7": spaces part the elements, and
// bars their parts. A failure throws.
inline std::string Take(const Session& session, const Features& next, int64_t most = 1000) {
  const std::vector<Endpoint> fetches(next.values().begin(), next.values().end());
  std::vector<std::string> elements;
  while (std::ssize(elements) < most) {
    const absl::StatusOr<Fetched> fetched = session.Run({}, fetches);
    if (IsEndOfData(fetched.status())) break;
    std::vector<std::string> parts;
    for (const Tensor& part : Unwrap(fetched)) {
      std::vector<std::string> numbers;
      for (int64_t i = 0; i < part.size(); ++i) numbers.push_back(ElementToString(part, i));
      parts.push_back(absl::StrJoin(numbers, ","));
    }
    elements.push_back(absl::StrJoin(parts, "|"));
  }
  return absl::StrJoin(elements, " ");
}

inline std::string ElementsOf(const Dataset& dataset, int64_t most = 1000) {
  return Take(Session(Graph::Of(dataset.handle())), Iterator(dataset).Next(), most);
}

// What ends a pass over the dataset.
inline absl::Status EndOf(const Dataset& dataset) {
  const Value next = Iterator(dataset).Next()[0];
  const Session session(Graph::Of(next));
  absl::Status status;
  while (status.ok()) status = session.Run({}, {next}).status();
  return status;
}

}  // namespace sluice
