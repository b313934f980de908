#include "runtime/session/dry_run.h"

#include <algorithm>
#include <set>

#include "core/sizes/size_program_builder.h"
#include "frontend/basic_ops.h"
#include "frontend/run_checks.h"
#include "ops/data/data_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/session/admission.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// Open sizes have this value first, which windows, strides and splits nearly always accept.
constexpr int64_t kUsualSize = 64;
constexpr int64_t kLargestSize = 4096;
constexpr size_t kMaxFailures = 16;

// Gives the open sizes of feeds a value.
class Guesser {
 public:
  explicit Guesser(int64_t trial) : trial_(trial) {}

  void Learn(const Shape& shape, const Dims& dims) {
    for (int axis = 0; shape.rank() == std::ssize(dims) && axis < shape.rank(); ++axis) {
      if (!shape[axis].name().empty() && dims[axis] >= 0)
        named_.emplace(shape[axis].name(), dims[axis]);
    }
  }

  Dims Complete(const Shape& declared, const std::optional<Dims>& given) {
    lacks_rank_ |= !given && !declared.has_rank();
    Dims dims = given.value_or(Dims(declared.dims().size(), -1));
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] != -1) continue;
      if (declared[axis].is_known()) {
        dims[axis] = declared[axis].size();
      } else if (const auto named = named_.find(declared[axis].name()); named != named_.end()) {
        dims[axis] = named->second;
      } else {
        dims[axis] = trial_;
        has_guessed_ = true;
      }
    }
    return dims;
  }

  bool has_guessed() const { return has_guessed_; }
  bool lacks_rank() const { return lacks_rank_; }

 private:
  int64_t trial_;
  std::map<std::string, int64_t> named_;
  bool has_guessed_ = false;
  bool lacks_rank_ = false;
};

class DryRun {
 public:
  DryRun(const Graph& graph, WarningOptions warnings)
      : session_(graph, {.threads = 1}), log_(Collecting(std::move(warnings))) {}

  void Add(const PlannedRun& run) {
    try {
      Guesser guesser = GuesserFor(run, kUsualSize);
      const Request request = Resolve(run, guesser);
      const NeededNodes needed(request);
      const bool is_sound = AddErrors(request, needed);
      NoteInitialized(needed);
      if (!is_sound) return;
      AddErrorsOfShapes(run);
      Warn(WarningsFor(needed));
    } catch (const Error& error) {
      Report(error.diagnostics());
    }
  }

  std::vector<Diagnostic> Finish() && { return std::move(found_); }

 private:
  WarningOptions Collecting(WarningOptions options) {
    options.report = [this](const Diagnostic& warning) { found_.push_back(warning); };
    return options;
  }

  // Several runs may meet the same mistake.
  void Report(const std::vector<Diagnostic>& diagnostics) {
    for (const Diagnostic& diagnostic : diagnostics) {
      const std::string place = diagnostic.subjects.empty() ? "" : diagnostic.subjects[0].node;
      if (reported_.emplace(diagnostic.message, place).second) found_.push_back(diagnostic);
    }
  }

  void Warn(std::vector<Diagnostic> warnings) {
    try {
      log_.Raise(std::move(warnings));
    } catch (const Error& denied) {
      Report(denied.diagnostics());
    }
  }

  Shape DeclaredShape(const Endpoint& feed) const {
    const std::optional<std::string>& name = feed.name();
    return (name ? session_.graph().Find(*name).value_or(Value()) : feed.value()).shape();
  }

  Guesser GuesserFor(const PlannedRun& run, int64_t trial) const {
    Guesser guesser(trial);
    for (const Feed& feed : run.feeds)
      guesser.Learn(DeclaredShape(feed.endpoint), feed.tensor.dims());
    for (const FeedShape& feed : run.assumed) {
      if (feed.dims) guesser.Learn(DeclaredShape(feed.endpoint), *feed.dims);
    }
    return guesser;
  }

  Request Resolve(const PlannedRun& run, Guesser& guesser) const {
    std::vector<FeedShape> shapes;
    for (const auto& [endpoint, dims] : run.assumed)
      shapes.push_back({endpoint, guesser.Complete(DeclaredShape(endpoint), dims)});
    return sluice::Resolve(session_.graph(), {run.feeds, shapes, run.fetches, run.targets});
  }

  // Returns whether the nodes can be expanded, though feeds or state may be lacking.
  bool AddErrors(const Request& request, const NeededNodes& needed) {
    std::vector<Diagnostic> errors = ErrorsOf(session_, request, needed);
    std::erase_if(errors, [&](const Diagnostic& error) {
      return error.code == "uninitialized-iterator" && iterators_.contains(error.subjects[0].node);
    });
    Report(errors);
    return std::ranges::all_of(errors, [](const Diagnostic& error) {
      return error.code == "missing-feed" || error.code.starts_with("uninitialized");
    });
  }

  void NoteInitialized(const NeededNodes& needed) {
    for (const Node* variable : OverwrittenVariables(needed))
      session_.variables().StateOf(*variable).MarkWritten();
    for (const Node* node : needed.nodes()) {
      if (node->op->role == Role::kVariable && HasInitializer(*node))
        session_.variables().StateOf(*node).MarkWritten();
      if (data::OpOf(*node) == data::Op::kInitialize && !node->inputs.empty())
        iterators_.insert(node->inputs[0].node()->name);
    }
  }

  // A failure comes with the guards under which it is certain, so only a size outside those can
  // fit.
  void AddErrorsOfShapes(const PlannedRun& run) {
    Guesser guesser = GuesserFor(run, kUsualSize);
    Request request = WithAllFed(run, guesser);
    const auto errors_now = [&] {
      std::vector<Diagnostic> errors = ErrorsOfExpansion(request, nullptr);
      if (guesser.lacks_rank()) std::erase_if(errors, DependsOnSizes);
      return errors;
    };
    std::vector<Diagnostic> first = errors_now();
    if (!guesser.has_guessed() || std::ranges::none_of(first, DependsOnSizes)) return Report(first);

    Guesser other = GuesserFor(run, 1);
    const Request with_ones = WithAllFed(run, other);
    for (size_t i = 0; const Request::Feed& feed : with_ones.feeds) {
      Request::Feed& own = request.feeds[i++];
      std::ranges::transform(own.type.dims, feed.type.dims, std::back_inserter(own.symbols),
                             std::not_equal_to());
    }
    std::vector failures = {GuardsOfFailure(request)};
    for (int64_t step = 0; step < kLargestSize && failures.size() < kMaxFailures; ++step) {
      Dims table;
      for (Request::Feed& feed : request.feeds) {
        for (size_t axis = 0; axis < feed.symbols.size(); ++axis) {
          // A batch of one comes first, and the other small sizes last.
          if (feed.symbols[axis] != 0)
            feed.type.dims[axis] = step == 0 ? 1 : 1 + ((kUsualSize + step - 1) % kLargestSize);
          table.push_back(feed.type.dims[axis]);
        }
      }
      if (std::ranges::any_of(
              failures, [&](const symbolic::SizeProgram& guards) { return guards.Run(table); }))
        continue;
      const std::vector<Diagnostic> errors = errors_now();
      if (std::ranges::none_of(errors, DependsOnSizes)) return Report(errors);
      failures.push_back(GuardsOfFailure(request));
    }
    for (Diagnostic& error : first) {
      if (!DependsOnSizes(error)) {
        Report({error});
        continue;
      }
      error.code = "likely-shape-mismatch";
      error.notes.push_back(absl::StrFormat(
          "the sizes that were left open are %d here, and no other value was found to fit",
          kUsualSize));
      error.help = "give the real sizes to be sure (`--shape`)";
      Warn({error});
    }
  }

  static symbolic::SizeProgram GuardsOfFailure(const Request& request) {
    const auto space = std::make_shared<symbolic::SizeSpace>();
    const std::vector<Diagnostic> errors = ErrorsOfExpansion(request, space);
    // To word an error pins the sizes that it shows.
    const auto* pinner = static_cast<const Node*>(space->first_to_pin());
    if (pinner != nullptr && !errors.empty() && !errors[0].subjects.empty() &&
        errors[0].subjects[0].node == pinner->name)
      space->ForgetSinceFirstPin();
    return symbolic::SizeProgramBuilder(*space).Finish();
  }

  // What is missing, and what iterators and queues give, is taken to be fed.
  Request WithAllFed(const PlannedRun& run, Guesser& guesser) const {
    Request request = Resolve(run, guesser);
    const auto assume = [&](Value value) {
      if (!data::IsFed(value, request.feeds))
        request.feeds.push_back(
            {value, {value.dtype(), guesser.Complete(value.shape(), std::nullopt)}});
    };
    for (const Node* node : std::vector(NeededNodes(request).nodes())) {
      const bool is_given = node->op == &PlaceholderOp() ||
                            (node->op->role == Role::kHost && node->region == nullptr);
      for (int i = 0; is_given && i < std::ssize(node->types); ++i) assume({node, i});
    }
    std::erase_if(request.targets, [](const Node* node) { return node->op->role == Role::kHost; });
    return request;
  }

  static std::vector<Diagnostic> ErrorsOfExpansion(const Request& request,
                                                   std::shared_ptr<symbolic::SizeSpace> space) {
    try {
      SpecializeIn(std::move(space), request, NeededNodes(request));
      return {};
    } catch (const Error& error) {
      std::vector<Diagnostic> errors = error.diagnostics();
      std::erase_if(errors, [](const Diagnostic& each) { return NeedsData(Error(each)); });
      return errors;
    }
  }

  SessionState session_;
  WarningLog log_;
  std::set<std::string> iterators_;  // Those that the runs so far initialise.
  std::set<std::pair<std::string, std::string>> reported_;
  std::vector<Diagnostic> found_;
};

}  // namespace

std::vector<Diagnostic> Diagnose(const Graph& graph, const std::vector<PlannedRun>& runs,
                                 WarningOptions warnings) {
  DryRun dry_run(graph, std::move(warnings));
  const absl::Status status = CatchErrors([&] {
    for (const PlannedRun& run : runs) dry_run.Add(run);
  });
  return status.ok() ? std::move(dry_run).Finish() : Diagnostics(status);
}

}  // namespace sluice
