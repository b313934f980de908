// Makes the mistake that its argument names, and prints the diagnostics. With no argument it lists
// the mistakes.

#include <iostream>

#include "tests/diagnostics/mistakes.h"

namespace {

std::map<std::string, absl::Status (*)()>& Mistakes() {
  static std::map<std::string, absl::Status (*)()> mistakes;
  return mistakes;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    for (const auto& [name, mistake] : Mistakes()) std::cout << name << "\n";
    return 0;
  }
  std::cerr << Mistakes().at(argv[1])().message();
  return 0;
}

bool Register(const std::map<std::string, absl::Status (*)()>& mistakes) {
  Mistakes().insert(mistakes.begin(), mistakes.end());
  return true;
}

absl::Status Run(const Graph& graph, absl::Span<const Feed> feeds,
                 absl::Span<const Endpoint> fetches, absl::Span<const Endpoint> targets) {
  return Session(graph).Run(feeds, fetches, targets).status();
}

absl::Status RunCheckingNumerics(const Graph& graph, absl::Span<const Feed> feeds,
                                 absl::Span<const Endpoint> fetches,
                                 absl::Span<const Endpoint> targets) {
  return Session(graph, {.check_numerics = true}).Run(feeds, fetches, targets).status();
}

Graph Open(const std::string& name) {
  return Load("tests/diagnostics/models/" + name).value_or(Graph());
}
