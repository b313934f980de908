// Sessions and their runs.

#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "python/native/define.h"
#include "python/native/gil.h"
#include "python/native/interrupts.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

using FeedDict = Unconverted<"sluice.typing.Feeds | None">;
using Fetches = Unconverted<"sluice.typing.Fetches">;
using ArrayArgument = Unconverted<"sluice.typing.ArrayLike">;
using Targets = const std::vector<Endpoint>&;

constexpr double kMaxTimeout = 1e9;  // In seconds. The clock could not add much more.

struct Cancellation {
  std::stop_source source;
};

// What a `print` callable has raised in this thread's run, which cannot pass through compiled code.
thread_local std::exception_ptr printing_failure;

// The fetches of a run, in whatever lists, tuples and dicts the user has put them.
class FetchTree {
 public:
  FetchTree(nb::handle object, const Origin& origin, std::vector<Endpoint>& fetches,
            std::vector<Endpoint>& targets)
      : object_(nb::borrow(object)) {
    const bool is_dict = nb::isinstance<nb::dict>(object);
    if (!is_dict && !IsListOrTuple(object)) {
      const bool is_effect = InstanceOf<Held<Effect>>(object) != nullptr;
      if (!is_effect) position_ = fetches.size();
      (is_effect ? targets : fetches).push_back(Convert<Endpoint>(object, origin));
      return;
    }
    if (Py_EnterRecursiveCall(" in the fetches") != 0) throw nb::python_error();
    const absl::Cleanup leave = Py_LeaveRecursiveCall;
    if (is_dict) {
      for (const auto& [key, item] : EntriesOf(object, origin))
        children_.emplace_back(item, origin.At(key), fetches, targets).key_ = key;
    } else {
      for (const nb::handle item : object)
        children_.emplace_back(item, origin.Item(), fetches, targets);
    }
  }

  // The same containers, with a result in place of each fetch and None in place of each effect.
  nb::object Filled(Fetched& results) const {
    if (position_) return ToArray(std::move(results[*position_]));
    if (nb::isinstance<nb::dict>(object_)) {
      nb::dict dict;
      for (const FetchTree& child : children_) dict[child.key_] = child.Filled(results);
      return dict;
    }
    if (!IsListOrTuple(object_)) return nb::none();
    nb::list list;
    for (const FetchTree& child : children_) list.append(child.Filled(results));
    if (nb::isinstance<nb::list>(object_)) return list;
    return nb::tuple(list);
  }

 private:
  nb::object object_;
  nb::object key_;
  std::optional<size_t> position_;
  std::vector<FetchTree> children_;
};

// The arguments of a run. It holds the arrays that are fed, so it must end with the GIL held.
struct RunArguments {
  RunArguments(const Session& session, const Fetches& given, const FeedDict& feed_dict,
               std::vector<Endpoint> more_targets)
      : feeds(LendFeeds(feed_dict.object, session.graph(), &session, feed_dict.origin)),
        targets(std::move(more_targets)),
        tree(given.object, given.origin, fetches, targets) {}

  std::vector<Feed> feeds;
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;
  FetchTree tree;
};

void RaisePendingSignal() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

// A cancelled run has changed nothing, so it starts again if the signal's handler raises nothing.
Fetched RunUntilInterrupted(const Session& session, const RunArguments& run, RunOptions options,
                            std::optional<Cancellation> cancellation) {
  while (true) {
    RaisePendingSignal();  // First too, as its handler may install another.
    std::optional<InterruptWatch> watch(std::in_place);
    RaisePendingSignal();
    const std::stop_token interrupt = watch->token();
    absl::StatusOr<Fetched> results = WithoutGil([&] {
      if (!cancellation) {
        options.stop_token = interrupt;
        return session.Run(run.feeds, run.fetches, run.targets, options);
      }
      std::stop_source either;
      const auto stop = [&] { either.request_stop(); };
      const std::stop_callback on_interrupt(interrupt, stop);
      const std::stop_callback on_cancel(cancellation->source.get_token(), stop);
      options.stop_token = either.get_token();
      return session.Run(run.feeds, run.fetches, run.targets, options);
    });
    watch.reset();
    if (printing_failure) std::rethrow_exception(std::exchange(printing_failure, nullptr));
    if (!absl::IsCancelled(results.status()) || !interrupt.stop_requested())
      return Require(std::move(results));
  }
}

nb::object Run(const Session& self, const Fetches& fetches, const FeedDict& feed_dict,
               Targets targets, const Unconverted<"float | None">& timeout,
               const std::optional<Cancellation>& cancellation) {
  RunOptions options;
  if (const auto seconds = Convert<std::optional<double>>(timeout.object, timeout.origin)) {
    if (std::isnan(*seconds)) timeout.origin.Raise(PyExc_ValueError, "is not a number");
    const std::chrono::duration<double> allowed(std::clamp(*seconds, 0.0, kMaxTimeout));
    options.deadline = std::chrono::steady_clock::now() +
                       std::chrono::duration_cast<std::chrono::nanoseconds>(allowed);
  }
  const RunArguments run(self, fetches, feed_dict, targets);
  // The others have to become dense and writable arrays.
  options.grows_in_place = std::ranges::any_of(run.fetches, &Endpoint::is_kept_on_device);
  Fetched results = RunUntilInterrupted(self, run, options, cancellation);
  for (size_t i = 0; options.grows_in_place && i < results.size(); ++i) {
    if (!run.fetches[i].is_kept_on_device()) results[i].Unshare();
  }
  return run.tree.Filled(results);
}

std::function<void(std::string_view)> Printing(const Callback& print) {
  return [print](std::string_view line) {
    const nb::gil_scoped_acquire acquired;
    try {
      if (!printing_failure) print.Call<nb::object>(ToStr(line));
    } catch (const nb::python_error&) {
      printing_failure = std::current_exception();
    }
  };
}

Session Open(const Graph& graph, int threads, Device device, std::optional<int> gpu,
             bool allow_tf32, bool allow_bf16, bool cuda_graphs, Engine engine,
             const std::string& cpu, bool check_numerics,
             const Entries<std::string, WarningLevel>& levels,
             const std::optional<Callback>& print) {
  WarningOptions warnings = DeferredWarnings();
  warnings.levels.insert(levels.begin(), levels.end());
  const std::vector<std::string> codes = WarningCodes();
  for (const auto& [code, level] : levels) {
    if (std::ranges::count(codes, code) > 0) continue;
    Origin{"Session", "warnings"}.Raise(
        PyExc_ValueError,
        "has the unknown code '" + code + "'; there are " + absl::StrJoin(codes, ", "));
  }
  return Session(graph, {.threads = threads,
                         .engine = engine,
                         .cpu = cpu,
                         .print = print ? Printing(*print) : nullptr,
                         .check_numerics = check_numerics,
                         .warnings = warnings,
                         .device = device,
                         .gpu = gpu,
                         .allow_tf32 = allow_tf32,
                         .allow_bf16 = allow_bf16,
                         .cuda_graphs = cuda_graphs});
}

void BindChecks(nb::class_<Session>& session) {
  Define(
      session, "check",
      [](const Session& self, const Fetches& fetches, const FeedDict& feed_dict, Targets targets) {
        const RunArguments run(self, fetches, feed_dict, targets);
        Require(WithoutGil([&] { return self.Check(run.feeds, run.fetches, run.targets); }));
      },
      "fetches"_a, "feed_dict"_a = nb::none(), nb::kw_only(), "targets"_a = nb::tuple(),
      "Raises what `run` would say of these names and feeds, with nothing compiled or computed.");
  Define(
      session, "required_feeds",
      [](const Session& self, const Fetches& fetches, const FeedDict& feed_dict, Targets targets) {
        const RunArguments run(self, fetches, feed_dict, targets);
        return Require(
            WithoutGil([&] { return self.RequiredFeeds(run.fetches, run.targets, run.feeds); }));
      },
      "fetches"_a, "feed_dict"_a = nb::none(), nb::kw_only(), "targets"_a = nb::tuple(),
      "The placeholders that such a run would have to be fed, besides those of `feed_dict`.");
}

void BindTransfers(nb::class_<Session>& session) {
  Define(
      session, "get",
      [](const Session& self, const Endpoint& variable) {
        return Require(WithoutGil([&] { return self.Get(variable); }));
      },
      "variable"_a, "A copy of a variable's value.");
  Define(
      session, "set",
      [](const Session& self, const Endpoint& variable, const ArrayArgument& value) {
        const Tensor tensor =
            Lend(value.object, DTypeAt(self.graph(), variable), &self, value.origin);
        Require(WithoutGil([&] { return self.Set(variable, tensor); }));
      },
      "variable"_a, "value"_a, "Gives a variable a new value, and adds nothing to the graph.");
  Define(
      session, "to_device",
      [](const Session& self, const ArrayArgument& array) {
        const Tensor tensor = Lend(array.object, DType::kUnknown, &self, array.origin);
        return ToArray(Require(WithoutGil([&] { return self.ToDevice(tensor); })));
      },
      "array"_a, "A copy on the session's GPU, as a `DeviceArray`; on the CPU, a NumPy array.");
}

}  // namespace

void BindSession(nb::module_& module) {
  DefineClass(module, "Cancellation", "Lets another thread stop the runs that were given it.", [] {
    return Cancellation();
  }).def("cancel", [](Cancellation& self) {
      self.source.request_stop();
    }).def_prop_ro("is_cancelled", [](const Cancellation& self) {
    return self.source.stop_requested();
  });

  const nb::class_<DeviceFetch> bound(module, "DeviceFetch", "What `kept_on_device` gives.");
  Define(
      module, "kept_on_device",
      [](const Unconverted<"Value | str">& fetch) {
        if (!nb::isinstance<nb::str>(fetch.object) &&
            InstanceOf<Held<Value>>(fetch.object) == nullptr)
          fetch.origin.Mismatch("a Value or a name", fetch.object);
        return DeviceFetch{nb::borrow(fetch.object)};
      },
      "fetch"_a,
      "A fetch that is meant to be fed again. It stays on the GPU; on the CPU, a cache grows in "
      "place.");

  nb::class_<Session> session = DefineClass(
      module, "Session", "Runs parts of a graph. Any number of threads may use it at once.", Open,
      "graph"_a, nb::kw_only(), "threads"_a = 0, "device"_a = "cpu", "gpu"_a = nb::none(),
      "allow_tf32"_a = false, "allow_bf16"_a = false, "cuda_graphs"_a = true,
      "engine"_a = "compiled", "cpu"_a = "", "check_numerics"_a = false, "warnings"_a = nb::none(),
      "print"_a = nb::none());
  session.def_prop_ro("graph", [](const Session& self) { return self.graph(); });
  Define(session, "run", Run, "fetches"_a, "feed_dict"_a = nb::none(), nb::kw_only(),
         "targets"_a = nb::tuple(), "timeout"_a = nb::none(), "cancellation"_a = nb::none(),
         "Computes a fetch, or lists, tuples and dicts of them, and gives arrays in their place.");
  module.def("warning_codes", WarningCodes, "The codes that a session's `warnings` may have.");
  BindChecks(session);
  BindTransfers(session);
}

}  // namespace sluice::python
