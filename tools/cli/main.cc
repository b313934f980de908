// The command line's syntax and its exit statuses.

#include <CLI/CLI.hpp>
#include <csignal>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/version.h"
#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

constexpr int kDiagnosed = 1;
constexpr int kBadUsage = 2;
constexpr int kMaxThreads = 1024;

Assignment ParseAssignment(const std::string& flag, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    throw CLI::ValidationError(flag, "`" + text + "` is not of the form NAME=VALUE");
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

ShapeOption ParseShape(const std::string& text) {
  const auto [name, sizes] = ParseAssignment("--shape", text);
  std::vector<Dim> dims;
  if (sizes.empty()) return {name, dims};
  for (const absl::string_view word : absl::StrSplit(sizes, ',')) {
    int64_t size = -1;
    if (absl::StripAsciiWhitespace(word) != "?" && (!absl::SimpleAtoi(word, &size) || size < 0)) {
      throw CLI::ValidationError("--shape", "`" + sizes + "` is not a list of sizes like 1,?,3");
    }
    dims.emplace_back(size);
  }
  return {name, dims};
}

// CLI11 would split a value in brackets at its commas, and let a list swallow the model's path.
CLI::Option* AddRepeatable(CLI::App& command, const std::string& flag, const std::string& form,
                           const std::string& help, const std::function<void(std::string)>& add) {
  return command.add_option(flag)
      ->description(help + "; repeatable")
      ->type_name(form)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each(add);
}

CLI::Option* AddChoice(CLI::App& command, const std::string& flag,
                       const std::vector<std::string>& choices, const std::string& help) {
  return command.add_option(flag)
      ->description(help)
      ->type_name(absl::StrJoin(choices, "|"))
      ->check(CLI::IsMember(choices).description(""));
}

CLI::Option* AddPath(CLI::App& command, const std::string& flag, const std::string& form,
                     const std::string& help, std::optional<std::string>& path) {
  return command.add_option(flag)->description(help)->type_name(form)->each(
      [&](const std::string& text) { path = text; });
}

CLI::App& AddModelCommand(CLI::App& app, const std::string& name, const std::string& help,
                          Options& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", options.model, "The model's file or folder")
      ->type_name("")
      ->required();
  command.add_option("--checkpoint")
      ->description("Restore the variables from this")
      ->type_name("PATH")
      ->each([&](const std::string& path) { options.load.checkpoint = path; });
  AddPath(command, "--signature", "NAME", "Take names and outputs from this signature",
          options.load.signature);
  command.add_option("--tags")
      ->description("Choose one of a SavedModel's graphs")
      ->type_name("A,B")
      ->each([&](const std::string& tags) { options.load.tags = absl::StrSplit(tags, ','); });
  AddRepeatable(command, "--data", "PATH", "Let the model's datasets read this file or folder",
                [&](const std::string& path) { options.load.data.emplace_back(path); });
  AddChoice(command, "--format", {"text", "json"}, "Of results and diagnostics");
  return command;
}

void AddNames(CLI::App& command, const std::string& flag, const std::string& form,
              const std::string& help, std::vector<std::string>& names) {
  AddRepeatable(command, flag, form, help, [&](const std::string& name) { names.push_back(name); });
}

CLI::App& AddFeedOptions(CLI::App& command, Options& options) {
  AddPath(command, "--feeds", "FILE.npz", "Feed each array by its name", options.feeds_file);
  AddRepeatable(
      command, "--feed", "NAME=VALUE", "Feed an .npy file or a literal",
      [&](const std::string& text) { options.feeds.push_back(ParseAssignment("--feed", text)); });
  command.add_flag("--cast", options.cast, "Convert arrays to the types that they feed");
  AddNames(command, "--init", "OP", "Run this first, on its own", options.inits);
  command.add_option("--seed")
      ->description("For imported random ops that have none; fresh by default")
      ->type_name("N")
      ->each([&](const std::string& text) {
        if (!absl::SimpleAtoi(text, &options.seed.emplace()))
          throw CLI::ValidationError("`" + text + "` is not a whole number from 0 to 2^64 - 1");
      });
  return command;
}

void AddWarningOptions(CLI::App& command, WarningOptions& warnings) {
  std::vector<std::string> codes = WarningCodes();
  codes.emplace_back("warnings");
  const auto add = [&](const char* flag, const char* help, WarningLevel level) {
    AddRepeatable(command, flag, "CODE", help, [&warnings, level](const std::string& code) {
      (code == "warnings" ? warnings.others : warnings.levels[code]) = level;
    })->check(CLI::IsMember(codes).description(""));
  };
  add("--allow", "Silence a warning, or all `warnings`", WarningLevel::kAllow);
  add("--deny", "Make a warning, or all `warnings`, an error", WarningLevel::kDeny);
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                     Options& options) {
  CLI::App& command = AddFeedOptions(AddModelCommand(app, name, help, options), options);
  AddNames(command, "--fetch", "TENSOR", "Compute this", options.fetches);
  AddNames(command, "--target", "OP", "Run this for its effects", options.targets);
  AddWarningOptions(command, options.session.warnings);
  AddChoice(command, "--device", {"cpu", "cuda"}, "Where the model runs")
      ->each([&](const std::string& device) {
        options.device = options.session.device = device == "cuda" ? Device::kCuda : Device::kCpu;
      });
  command.add_flag("--tf32", options.session.allow_tf32,
                   "Let a GPU round the operands of f32 products");
  command.add_flag("--bf16", options.session.allow_bf16,
                   "Let f32 products be computed from operands rounded to bf16");
  command.add_option("--cpu", options.session.cpu, "Generate code for this LLVM processor")
      ->type_name("NAME");
  command.add_option("--threads", options.session.threads, "One for each processor by default")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
  return command;
}

CLI::App& AddRunOptions(CLI::App& command, const std::string& steps_help, Options& options) {
  command.add_option("--steps", options.steps, steps_help)
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->type_name("N");
  AddPath(command, "-o,--out", "FILE.npz", "Save the last step's fetches", options.out);
  command.add_flag("--check-numerics", options.session.check_numerics,
                   "Fail at the first NaN or infinity that reaches a result");
  command.add_flag("!--no-cuda-graphs", options.session.cuda_graphs,
                   "Launch a GPU's kernels one by one");
  AddRepeatable(command, "--carry", "FETCH=FEED", "Feed each step's result to the next step",
                [&](const std::string& text) {
                  options.carried.push_back(ParseAssignment("--carry", text));
                });
  AddPath(command, "--trace", "FILE.json", "Write a Chrome trace of the kernels", options.trace);
  AddChoice(command, "--engine", {"compiled", "reference"}, "The reference engine is slow")
      ->each([&](const std::string& engine) {
        options.session.engine = engine == "reference" ? Engine::kReference : Engine::kCompiled;
      });
  return command;
}

// For the commands that run nothing, and so can do with a feed's name alone.
void AddImaginedRunOptions(CLI::App& command, const std::string& verb, Options& options) {
  AddNames(command, "--fetch", "TENSOR", verb + " what this needs", options.fetches);
  AddNames(command, "--target", "OP", verb + " what this needs", options.targets);
  AddPath(command, "--feeds", "FILE.npz", "Count each array as fed", options.feeds_file);
  AddRepeatable(command, "--feed", "NAME[=VALUE]", "Count this as fed",
                [&](const std::string& text) {
                  if (text.find('=') == std::string::npos)
                    return options.assumed_fed.push_back(text);
                  options.feeds.push_back(ParseAssignment("--feed", text));
                });
}

CLI::App& AddCheckOptions(CLI::App& command, Options& options) {
  AddImaginedRunOptions(command, "Check", options);
  command.add_flag("--cast", options.cast, "Convert arrays to the types that they feed");
  AddRepeatable(command, "--shape", "NAME=1,?,3", "Count this as fed, with these sizes",
                [&](const std::string& text) { options.shapes.push_back(ParseShape(text)); });
  AddNames(command, "--init", "OP", "Check this first, as a run of its own", options.inits);
  AddWarningOptions(command, options.session.warnings);
  return command;
}

CLI::App& AddViewOptions(CLI::App& command, Options& options) {
  CLI::Option* html =
      AddPath(command, "--html", "FILE", "Draw the graph as a web page", options.html);
  command.add_flag("--dot", options.dot, "Print the graph for Graphviz")->excludes(html);
  AddImaginedRunOptions(command, "Mark", options);
  command.callback([&] {
    for (const char* flag : {"--fetch", "--target", "--feeds", "--feed"}) {
      if (command.count(flag) > 0 && !options.html && !options.dot)
        throw CLI::ValidationError(flag, "it marks a picture, so it needs --html or --dot");
    }
  });
  return command;
}

void AddCompileOptions(CLI::App& command, Options& options) {
  static const std::map<std::string, LibraryKind> kinds = {{"shared", LibraryKind::kShared},
                                                           {"object", LibraryKind::kObject},
                                                           {"static", LibraryKind::kStatic}};
  LibraryOptions& library = options.library;
  AddPath(command, "-o,--out", "PATH", "Where to write it: libNAME.so, libNAME.a or NAME.o",
          options.out);
  std::vector<std::string> choices = Session::Stages();
  for (const auto& [name, kind] : kinds) choices.insert(choices.begin(), name);
  AddChoice(command, "--emit", choices, "The kind of library, or a stage to print as text")
      ->each([&](const std::string& choice) {
        if (kinds.contains(choice)) library.kind = kinds.at(choice);
        if (!library.kind) options.stage = choice;
      });
  AddRepeatable(command, "--shape", "NAME=?,28,28", "The sizes of a feed, where ? is the batch",
                [&](const std::string& text) { options.shapes.push_back(ParseShape(text)); });
  AddRepeatable(command, "--bind", "NAME=VALUE", "Make an input a constant",
                [&](const std::string& text) {
                  options.bindings.push_back(ParseAssignment("--bind", text));
                });
  command.add_option("--batch-sizes", library.batch_sizes, "Compile for just these sizes of ?")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""))
      ->type_name("N,N");
  AddRepeatable(command, "--settable", "NAME", "Let the caller set this variable, or scope of them",
                [&](const std::string& name) { library.settable.push_back(name); });
  command.add_option("--name", library.name, "What the C names start with")->type_name("NAME");
  command.add_option("--header", "Where to write the header")
      ->type_name("FILE.h")
      ->each([&](const std::string& path) { library.header = path; });
  command.callback([&] {
    if (options.stage.empty() && !options.out) throw CLI::RequiredError("-o");
    for (const char* flag : {"--bind", "--batch-sizes", "--settable", "--name", "--header"}) {
      if (command.count(flag) > 0 && !options.stage.empty())
        throw CLI::ValidationError(flag, "it is for a library, and not for the text of a stage");
    }
  });
}

// Read apart from the rest, so that it applies to errors in the rest too.
bool WantsJson(std::span<char*> arguments) {
  for (size_t i = 1; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view before = arguments[i - 1];
    if (argument == "--format=json" || (before == "--format" && argument == "json")) return true;
  }
  return false;
}

Diagnostic UsageError(const CLI::App& app, const CLI::ParseError& error,
                      std::span<char*> arguments) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (!chosen.empty()) {
    return {.code = "usage",
            .message = error.what(),
            .help = "see `sluice " + chosen.front()->get_name() + " --help`"};
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) names.push_back(command->get_name());
  return {.code = "usage",
          .message = arguments.size() > 1 ? "`" + std::string(arguments[1]) + "` is not a command"
                                          : "a command is needed",
          .help = "the commands are `" + absl::StrJoin(names, "`, `") + "`; see `sluice --help`"};
}

int Main(std::span<char*> arguments, const Console& console) {
  Options options;
  options.session.warnings.report = [&](const Diagnostic& warning) { console.Report({warning}); };
  CLI::App app("Checks, compiles and runs computation graphs.", "sluice");
  app.set_version_flag("--version", std::string("sluice ") + kSluiceVersion, "Print the version");
  app.require_subcommand(1);

  CLI::App& run = AddRunOptions(AddCommand(app, "run", "Run a model", options),
                                "Run the fetches and targets so many times", options);
  AddPath(run, "--save-checkpoint", "FILE", "Save the variables after the last step",
          options.save_checkpoint);
  CLI::App& bench = AddRunOptions(AddCommand(app, "bench", "Time a model", options),
                                  "Time at least so many runs", options);
  bench.add_flag("--profile", options.profile, "Give the time of each kernel too");

  const CLI::App& check = AddCheckOptions(
      AddModelCommand(app, "check", "Find what is wrong with a run, without running it", options),
      options);

  const CLI::App& inspect =
      AddViewOptions(AddModelCommand(app, "inspect",
                                     "List a model's inputs, outputs and ops, or draw it", options),
                     options);

  AddCompileOptions(
      AddCommand(app, "compile", "Compile a model to a library with a C header", options), options);

  CLI::App& convert = AddFeedOptions(
      AddModelCommand(app, "convert", "Save a model as one .sluice file", options), options);
  AddPath(convert, "-o,--out", "FILE.sluice", "Where to write it", options.out)->required();
  convert.add_flag_callback(
      "--strip", [&] { options.save.definition_sites = false; },
      "Leave out the files and lines that defined the nodes");
  convert.add_option("--quantize")
      ->description("Round the weights of matmuls; with feeds, report the error")
      ->check(CLI::IsMember({"int8", "int4"}))
      ->each([&](const std::string& text) {
        options.quantize = text == "int4" ? WeightType::kInt4 : WeightType::kInt8;
      });

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
    options.load.warnings = options.session.warnings;
    if ((options.profile || options.trace) && options.session.engine == Engine::kReference) {
      throw CLI::ValidationError(options.profile ? "--profile" : "--trace",
                                 "the reference engine has no kernels to time");
    }
    if (options.session.device == Device::kCuda && options.session.engine == Engine::kReference)
      throw CLI::ValidationError("--device", "the reference engine runs on the CPU alone");
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    console.Report({UsageError(app, error, arguments)});
    return kBadUsage;
  }

  auto* command = Compile;
  if (run.parsed()) command = Run;
  if (bench.parsed()) command = Bench;
  if (check.parsed()) command = Check;
  if (inspect.parsed()) command = Inspect;
  if (convert.parsed()) command = Convert;
  const absl::Status status = CatchErrors([&] { command(options, console); });
  if (status.ok()) return 0;
  console.Report(Diagnostics(status));
  return kDiagnosed;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) {
  // A limit on file size then fails the write, which removes its temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::span arguments(argv, argc);
  const sluice::cli::Console console(sluice::cli::WantsJson(arguments));
  try {
    return sluice::cli::Main(arguments, console);
  } catch (const std::bad_alloc&) {
    console.Report({{.code = "out-of-memory", .message = "there is not enough memory"}});
  } catch (const std::exception& error) {
    console.Report({{.code = "internal", .message = error.what()}});
  }
  return sluice::cli::kDiagnosed;
}
