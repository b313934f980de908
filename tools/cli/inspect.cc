#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/diagnostics/portable_site.h"
#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"
#include "tools/cli/libraries.h"
#include "tools/cli/outputs.h"

namespace sluice::cli {
namespace {

using Port = GraphSummary::Port;

constexpr size_t kMaxOutputsTriedAlone = 16;

std::string ShellWord(const std::string& word) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("_-./:=,").find(letter) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

// A scalar gets a literal, and anything else a file that is named after it.
std::string ExampleValue(const Port& input) {
  if (input.value.dtype() == kBool && input.value.rank() <= 0) return "false";
  if (input.value.rank() == 0) return input.value.dtype() == kString ? R"("text")" : "1";
  return absl::StrReplaceAll(input.name, {{"/", "_"}, {":", "_"}, {"\"", "_"}, {"'", "_"}}) +
         ".npy";
}

// Of the iterators that the outputs need, and that do not initialise themselves.
std::vector<std::string> IteratorInitializers(const Graph& graph) {
  const std::vector<Iterator> iterators = Iterator::AllIn(graph);
  if (iterators.empty()) return {};
  const std::vector<Value> outputs = graph.outputs();
  const absl::Status status = Session(graph, {.threads = 1})
                                  .Check({}, std::vector<Endpoint>(outputs.begin(), outputs.end()));
  std::vector<std::string> names;
  for (const Diagnostic& problem : Diagnostics(status)) {
    if (problem.code != "uninitialized-iterator") continue;
    const auto iterator = std::ranges::find(iterators, problem.subjects[0].node, &Iterator::name);
    if (iterator != iterators.end() && !iterator->initializer().value().empty())
      names.push_back(iterator->initializer().name());
  }
  return names;
}

// An initialiser usually covers every variable, and would undo a checkpoint.
std::vector<std::string> Initializers(const Graph& graph, const GraphSummary& summary) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  if (std::ranges::none_of(summary.variables, &GraphSummary::State::has_value)) {
    for (const auto& state : summary.variables) {
      if (!state.initializer.empty() && seen.insert(state.initializer).second)
        names.push_back(state.initializer);
    }
  }
  std::ranges::copy(IteratorInitializers(graph), std::back_inserter(names));
  return names;
}

// What would stop a run of these outputs, whatever its needed inputs hold.
std::vector<std::string> Obstacles(const Options& options, const Graph& graph,
                                   const GraphSummary& summary, std::span<const Port> outputs) {
  PlannedRun run;
  for (const Port& input : summary.inputs) {
    if (input.is_needed) run.assumed.push_back({input.name});
  }
  for (const Port& output : outputs) run.fetches.emplace_back(output.value);
  std::vector<std::string> obstacles;
  for (const Diagnostic& found : Diagnose(graph, AfterInits(options, run), {})) {
    if (found.severity == Severity::kError) obstacles.push_back(found.message);
  }
  if (std::ranges::any_of(outputs, &Port::waits_for_queue))
    obstacles.emplace_back("it waits for a queue, which another run must fill");
  return obstacles;
}

struct Advice {
  std::string command;                 // Empty if no output can be computed.
  std::vector<std::string> obstacles;  // To the outputs that the command leaves out.
};

Advice Advise(Options options, const Graph& graph, const GraphSummary& summary) {
  if (summary.outputs.empty()) return {};
  options.inits = Initializers(graph, summary);
  Advice advice = {.obstacles = Obstacles(options, graph, summary, summary.outputs)};
  std::vector<Port> outputs = summary.outputs;
  if (!advice.obstacles.empty()) {
    if (outputs.size() == 1 || outputs.size() > kMaxOutputsTriedAlone) return advice;
    std::erase_if(outputs, [&](const Port& output) {
      return !Obstacles(options, graph, summary, {&output, 1}).empty();
    });
    if (outputs.empty()) return advice;
  }
  std::vector<std::string> words = {"sluice", "run", options.model};
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (options.load.checkpoint) add("--checkpoint", *options.load.checkpoint);
  for (const std::filesystem::path& path : options.load.data) add("--data", path);
  if (options.load.signature) add("--signature", *options.load.signature);
  if (!options.load.tags.empty()) add("--tags", absl::StrJoin(options.load.tags, ","));
  for (const std::string& name : options.inits) add("--init", name);
  for (const Port& input : summary.inputs) {
    if (input.is_needed) add("--feed", input.name + "=" + ExampleValue(input));
  }
  for (const Port& output : outputs) add("--fetch", output.name);
  std::ranges::transform(words, words.begin(), ShellWord);
  advice.command = absl::StrJoin(words, " ");
  return advice;
}

std::string StateOf(const GraphSummary::State& state) {
  return absl::StrCat(state.variable.trainable() ? ", trainable" : "",
                      state.has_value ? "" : ", no value yet");
}

std::vector<std::pair<std::string, int64_t>> CountsOf(const GraphSummary& summary) {
  const auto [trainable, others, constants] = summary.parameters;
  return {{"trainable", trainable}, {"other_variables", others}, {"constants", constants}};
}

std::string KeysOf(const std::vector<Signature::Port>& ports) {
  return absl::StrJoin(ports, ", ",
                       [](std::string* text, const Signature::Port& port) { *text += port.key; });
}

std::string AsText(const Graph& graph, const GraphSummary& summary, const Advice& advice) {
  std::string text;
  const auto section = [&](const char* title, const auto& items, const auto& describe) {
    if (!items.empty()) absl::StrAppend(&text, title, ":\n");
    for (const auto& item : items) absl::StrAppend(&text, "  ", Printable(describe(item)), "\n");
  };
  const auto port = [](const Port& each) {
    return absl::StrCat(each.name, ": ", ToString(each.type),
                        each.name == each.value.name() ? "" : ", which is " + each.value.name(),
                        each.is_needed ? "" : ", not needed");
  };
  const auto count = [](const auto& op) { return absl::StrCat(op.first, ": ", op.second); };
  section("signatures", graph.signatures(), [&](const Signature& each) {
    if (!summary.signature.empty())
      return each.name + (each.name == summary.signature ? " (in use)" : "");
    return absl::StrCat(each.name, ": ", KeysOf(each.inputs), " -> ", KeysOf(each.outputs));
  });
  section("inputs", summary.inputs, port);
  const bool are_guessed = graph.outputs().empty() && summary.signatures.empty();
  section(are_guessed ? "likely outputs, as the graph declares none" : "outputs", summary.outputs,
          port);
  section("variables", summary.variables, [](const GraphSummary::State& state) {
    return absl::StrCat(state.variable.name(), ": ", ToString(state.variable.type()),
                        StateOf(state));
  });
  auto parameters = CountsOf(summary);
  std::erase_if(parameters, [](const auto& entry) { return entry.second == 0; });
  section("parameters", parameters, count);
  section("ops", summary.ops, count);
  section("unsupported ops, which matter only to a run that needs them", summary.unsupported_ops,
          count);
  const auto& [command, obstacles] = advice;
  section(command.empty() ? "it cannot run as it is" : "some outputs cannot be computed", obstacles,
          std::identity());
  // Quotes must stay as they are, for the shell.
  if (!command.empty() && std::ranges::none_of(command, absl::ascii_iscntrl))
    absl::StrAppend(&text, "to run it:\n  ", command, "\n");
  return text;
}

Json AsJson(const GraphSummary& summary, const Advice& advice) {
  const auto output = [](const Port& port) {
    return DescribeTensor(port.name, port.value.name(), port.type);
  };
  const auto input = [&](const Port& port) {
    Json json = output(port);
    json["needed"] = port.is_needed;
    return json;
  };
  const auto variable = [](const GraphSummary::State& state) {
    Json json = DescribeTensor(state.variable.name(), state.variable.name(), state.variable.type());
    json.update({{"trainable", state.variable.trainable()}, {"has_value", state.has_value}});
    return json;
  };
  Json parameters;
  for (const auto& [kind, count] : CountsOf(summary)) parameters[kind] = count;
  return {{"signatures", summary.signatures},
          {"signature", summary.signature},
          {"inputs", ListOf(summary.inputs, input)},
          {"outputs", ListOf(summary.outputs, output)},
          {"variables", ListOf(summary.variables, variable)},
          {"parameters", parameters},
          {"ops", summary.ops},
          {"unsupported_ops", summary.unsupported_ops},
          {"obstacles", advice.obstacles},
          {"command", advice.command.empty() ? Json() : Json(advice.command)}};
}

void Draw(const Graph& graph, const Options& options, const Console& console) {
  ViewOptions view = {.title = PortablePath(options.model),
                      .fetches = {options.fetches.begin(), options.fetches.end()},
                      .targets = {options.targets.begin(), options.targets.end()},
                      .feeds = RequireFeeds(options, graph),
                      .assumed_fed = {options.assumed_fed.begin(), options.assumed_fed.end()}};
  if (view.fetches.empty() && view.targets.empty() &&
      !(view.feeds.empty() && view.assumed_fed.empty())) {
    for (const Value output : graph.outputs()) view.fetches.emplace_back(output);
  }
  const std::string text = Require((options.html ? ToHtml : ToDot)(graph, view));
  if (!options.html) return console.Print(text, {{"dot", text}});
  Require(WriteFile(*options.html, text));
  console.Wrote(*options.html);
}

}  // namespace

void Inspect(const Options& options, const Console& console) {
  CheckOutput(options, options.html, FileFormat::kWebPage);
  if (IsLibrary(options.model)) return InspectLibrary(options, console);
  const Graph graph = Require(Load(options.model, options.load));
  if (options.html || options.dot) return Draw(graph, options, console);
  const GraphSummary summary = Summarize(graph);
  const Advice advice = Advise(options, graph, summary);
  console.Print(AsText(graph, summary, advice), AsJson(summary, advice));
}

}  // namespace sluice::cli
