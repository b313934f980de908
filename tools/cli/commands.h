#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sluice/sluice.h"
#include "tools/cli/console.h"

namespace sluice::cli {

// The two sides of "NAME=VALUE".
struct Assignment {
  std::string name;
  std::string value;
};

struct ShapeOption {
  std::string name;
  Shape shape;
};

// The command line, with its syntax checked.
struct Options {
  std::string model;
  LoadOptions load;
  std::optional<uint64_t> seed;
  SaveOptions save;
  std::optional<WeightType> quantize;
  std::optional<std::string> feeds_file;
  std::vector<Assignment> feeds;
  std::vector<Assignment> carried;  // From a fetch to a feed.
  bool cast = false;
  std::vector<std::string> inits;
  std::vector<std::string> targets;
  std::vector<std::string> fetches;
  int64_t steps = 1;
  std::optional<std::string> out;
  std::optional<std::string> save_checkpoint;
  SessionOptions session;
  std::optional<Device> device;  // That of `session`, if it was given.

  bool profile = false;
  std::optional<std::string> trace;

  std::optional<std::string> html;
  bool dot = false;
  std::vector<std::string> assumed_fed;

  std::vector<ShapeOption> shapes;
  std::string stage;  // Empty for a library.
  std::vector<Assignment> bindings;
  LibraryOptions library;
};

void Run(const Options& options, const Console& console);
void Bench(const Options& options, const Console& console);
void Check(const Options& options, const Console& console);
void Inspect(const Options& options, const Console& console);
void Convert(const Options& options, const Console& console);
void Compile(const Options& options, const Console& console);

}  // namespace sluice::cli
