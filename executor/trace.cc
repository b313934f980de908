#include "executor/trace.h"

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/diagnostics/portable_site.h"
#include "core/io/json_text.h"
#include "executor/tracing.h"

namespace sluice {
namespace {

using Clock = TracedRun::Clock;

// An optimiser's kernel computes hundreds, and each event repeats them.
constexpr size_t kMaxNodesListed = 16;

thread_local TracedRun* current_run = nullptr;

// The fields of an event that do not depend on when it happened.
std::string FieldsOf(const Launch& launch) {
  const SourceFrame place = Portable(launch.locate());
  std::string name = launch.nodes.empty() ? launch.kind : launch.nodes.front();
  if (launch.nodes.size() > 1) absl::StrAppend(&name, " +", launch.nodes.size() - 1);
  if (place.line > 0) {
    absl::StrAppend(&name, " (", std::filesystem::path(place.file).filename().string(), ":",
                    place.line, ")");
  }
  std::vector<std::string> nodes;
  for (size_t i = 0; i < std::min(launch.nodes.size(), kMaxNodesListed); ++i)
    nodes.push_back(QuotedJson(launch.nodes[i]));
  return absl::StrFormat(
      R"("name":%s,"cat":"kernel","args":{"kind":%s,"nodes":[%s],"file":%s,"line":%d,"flops":%d,"bytes":%d})",
      QuotedJson(name), QuotedJson(launch.kind), absl::StrJoin(nodes, ","), QuotedJson(place.file),
      place.line, launch.flops, launch.bytes);
}

// Exact, so that events which touch do not overlap.
std::string Microseconds(Clock::duration time) {
  const int64_t nanoseconds = std::chrono::nanoseconds(time).count();
  return absl::StrFormat("%d.%03d", nanoseconds / 1000, nanoseconds % 1000);
}

}  // namespace

struct Trace::State {
  struct Event {
    const std::string* fields;
    pid_t thread;
    Clock::time_point start;
    Clock::time_point end;
  };

  const int64_t max_launches;
  const Clock::time_point origin = Clock::now();
  std::atomic<int64_t> launches = 0;

  std::mutex mutex;
  std::set<std::string> fields;
  std::vector<Event> events;
};

Trace::Trace(int64_t max_launches)
    : state_(std::make_unique<State>(std::max<int64_t>(max_launches, 0))) {}

Trace::~Trace() = default;

int64_t Trace::launches_left_out() const {
  return std::max<int64_t>(state_->launches - state_->max_launches, 0);
}

std::string Trace::ToJson() const {
  const std::scoped_lock lock(state_->mutex);
  const pid_t process = getpid();
  std::string json = absl::StrFormat(
      R"({"displayTimeUnit":"ns","otherData":{"launches_left_out":%d},"traceEvents":[)"
      "\n"
      R"({"ph":"M","name":"process_name","pid":%d,"args":{"name":"Sluice"}})",
      launches_left_out(), process);
  for (const auto& [fields, thread, start, end] : state_->events) {
    absl::StrAppend(&json, ",\n", R"({"ph":"X","pid":)", process, R"(,"tid":)", thread, R"(,"ts":)",
                    Microseconds(start - state_->origin), R"(,"dur":)", Microseconds(end - start),
                    ",", *fields, "}");
  }
  return json + "\n]}\n";
}

TracedRun::TracedRun(Trace* trace)
    : trace_(trace), outer_(std::exchange(current_run, trace != nullptr ? this : nullptr)) {
  if (trace_ != nullptr) start_ = Clock::now();
}

TracedRun::~TracedRun() {
  current_run = outer_;
  if (trace_ == nullptr) return;
  try {
    JoinTrace();
  } catch (const std::exception&) {
    return;  // The run has had its effects, so it must not fail for want of memory now.
  }
}

TracedRun* TracedRun::Current() { return current_run; }

size_t TracedRun::AddLaunchesOf(const Segment& segment) {
  const size_t first = launches_.size();
  if (trace_->launches_left_out() == 0)
    launches_.insert(launches_.end(), segment.launches.begin(), segment.launches.end());
  return first;
}

void TracedRun::RecordLaunch(size_t number, Clock::time_point start, Clock::time_point end) noexcept
    try {
  Trace::State& state = *trace_->state_;
  if (++state.launches <= state.max_launches) launch_events_.push_back({number, start, end});
} catch (const std::bad_alloc&) {
  return;
}

void TracedRun::RecordSpan(std::string_view name, Clock::time_point start) noexcept try {
  span_names_.emplace_back(name);
  span_events_.push_back({span_names_.size() - 1, start, Clock::now()});
} catch (const std::bad_alloc&) {
  return;
}

void TracedRun::JoinTrace() {
  const Clock::time_point end = Clock::now();
  const pid_t thread = gettid();
  Trace::State& state = *trace_->state_;
  const std::scoped_lock lock(state.mutex);
  const auto keep = [&](std::string fields) {
    return &*state.fields.insert(std::move(fields)).first;
  };
  state.events.push_back({keep(R"("name":"run","cat":"session")"), thread, start_, end});
  for (const Event& span : span_events_) {
    const std::string name = QuotedJson(span_names_[span.subject]);
    state.events.push_back(
        {keep(R"("name":)" + name + R"(,"cat":"session")"), thread, span.start, span.end});
  }
  std::vector<const std::string*> fields(launches_.size());
  for (const Event& launch : launch_events_) {
    const std::string*& known = fields[launch.subject];
    if (known == nullptr) known = keep(FieldsOf(launches_[launch.subject]));
    state.events.push_back({known, thread, launch.start, launch.end});
  }
}

}  // namespace sluice
