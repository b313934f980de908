#include "absl/strings/numbers.h"
#include "api/c/errors.h"
#include "api/c/models.h"
#include "api/c/options.h"
#include "api/c/tensors.h"

struct sluice_session {
  sluice::Session session;
};

namespace sluice::c {
namespace {

// A later deadline would overflow the clock.
constexpr std::chrono::milliseconds kLongestTimeout = std::chrono::years(100);

SessionOptions SessionOptionsOf(const char* const* options) {
  SessionOptions chosen;
  const auto flag = [](bool& field) {
    return [&](const std::string& value) { return absl::SimpleAtob(value, &field); };
  };
  const auto count = [](int& field, const std::string& value) {
    return absl::SimpleAtoi(value, &field) && field >= 0;
  };
  const auto level = [&](WarningLevel wanted) {
    return [&chosen, wanted](const std::string& code) {
      (code == "warnings" ? chosen.warnings.others : chosen.warnings.levels[code]) = wanted;
      return code == "warnings" || std::ranges::count(WarningCodes(), code) > 0;
    };
  };
  const auto device = [&](const std::string& name) {
    chosen.device = name == ToString(Device::kCuda) ? Device::kCuda : Device::kCpu;
    return name == ToString(chosen.device);
  };
  ApplyOptions(options,
               {{"threads", [&](const auto& value) { return count(chosen.threads, value); }},
                {"cpu", [&](const auto& value) { return !(chosen.cpu = value).empty(); }},
                {"device", device},
                {"gpu", [&](const auto& value) { return count(chosen.gpu.emplace(), value); }},
                {"tf32", flag(chosen.allow_tf32)},
                {"bf16", flag(chosen.allow_bf16)},
                {"cuda_graphs", flag(chosen.cuda_graphs)},
                {"check_numerics", flag(chosen.check_numerics)},
                {"allow", level(WarningLevel::kAllow)},
                {"deny", level(WarningLevel::kDeny)}});
  return chosen;
}

// The field's name is worked out only if it is needed.
template <typename T>
T* FieldOf(T* pointer, const char* array, size_t index, const char* field) {
  return pointer != nullptr ? pointer
                            : NotNull(pointer, absl::StrFormat("%s[%d]%s", array, index, field));
}

Endpoint EndpointOf(const sluice_fetch& fetch, size_t index) {
  Endpoint endpoint = FieldOf(fetch.name, "fetches", index, ".name");
  if (fetch.memory != SLUICE_HOST && fetch.memory != SLUICE_GPU)
    Fail("invalid-argument", "`fetches[%d].memory` is not SLUICE_HOST or SLUICE_GPU", index);
  if (fetch.tensor == nullptr || !fetch.tensor->is_wrapped)
    return fetch.memory == SLUICE_GPU ? KeptOnDevice(std::move(endpoint)) : endpoint;
  if (fetch.tensor->wraps_gpu_memory || fetch.memory == SLUICE_GPU) {
    throw Error(Diagnostic{
        .code = "bad-buffer",
        .message = absl::StrFormat("`fetches[%d]` cannot go to a wrapped buffer on a GPU", index),
        .help = "leave its `tensor` NULL, with SLUICE_GPU as its `memory`"});
  }
  return Into(std::move(endpoint), fetch.tensor->tensor);
}

void Run(const Session& session, std::span<const sluice_feed> feeds,
         std::span<sluice_fetch> fetches, std::span<const char* const> targets,
         const RunOptions& options) {
  // Lent tensors are copied if their vector grows.
  std::vector<Feed> lent;
  lent.reserve(feeds.size());
  for (const auto& [name, tensor] : feeds) {
    lent.push_back({FieldOf(name, "feeds", lent.size(), ".name"),
                    Lend(*FieldOf(tensor, "feeds", lent.size(), ".tensor"), session)});
  }
  std::vector<Endpoint> wanted;
  // Nothing may fail once the run has had its effects.
  std::vector<std::unique_ptr<sluice_tensor>> handles;
  for (const sluice_fetch& fetch : fetches) {
    wanted.push_back(EndpointOf(fetch, wanted.size()));
    handles.push_back(fetch.tensor == nullptr ? std::make_unique<sluice_tensor>() : nullptr);
  }
  std::vector<Endpoint> effects;
  for (const char* name : targets)
    effects.emplace_back(FieldOf(name, "targets", effects.size(), ""));

  Fetched results = Require(session.Run(lent, wanted, effects, options));
  for (size_t i = 0; i < fetches.size(); ++i) {
    if (handles[i]) fetches[i].tensor = handles[i].release();
    if (!fetches[i].tensor->is_wrapped) fetches[i].tensor->tensor = std::move(results[i]);
  }
}

}  // namespace
}  // namespace sluice::c

namespace c = sluice::c;

sluice_error* sluice_session_new(const sluice_model* model, const char* const* options,
                                 sluice_session** session) {
  return c::Guarded([&] {
    sluice_session*& result = c::Cleared(session, "session");
    result = new sluice_session{
        sluice::Session(c::NotNull(model, "model")->graph, c::SessionOptionsOf(options))};
  });
}

sluice_error* sluice_session_run(const sluice_session* session, const sluice_feed* feeds,
                                 size_t feed_count, sluice_fetch* fetches, size_t fetch_count,
                                 const char* const* targets, size_t target_count,
                                 int64_t timeout_ms) {
  return c::Guarded([&] {
    if (timeout_ms < 0) sluice::Fail("invalid-argument", "`timeout_ms` is negative");
    sluice::RunOptions options;
    if (timeout_ms > 0) {
      options.deadline = std::chrono::steady_clock::now() +
                         std::min(std::chrono::milliseconds(timeout_ms), c::kLongestTimeout);
    }
    c::Run(c::NotNull(session, "session")->session, c::ArrayOf(feeds, feed_count, "feeds"),
           c::ArrayOf(fetches, fetch_count, "fetches"),
           c::ArrayOf(targets, target_count, "targets"), options);
  });
}

sluice_error* sluice_session_get(const sluice_session* session, const char* variable,
                                 sluice_tensor** value) {
  return c::Guarded([&] {
    sluice_tensor*& result = c::Cleared(value, "value");
    const sluice::Session& own = c::NotNull(session, "session")->session;
    result = new sluice_tensor{sluice::Require(own.Get(c::NotNull(variable, "variable")))};
  });
}

sluice_error* sluice_session_set(const sluice_session* session, const char* variable,
                                 const sluice_tensor* value) {
  return c::Guarded([&] {
    const sluice::Session& own = c::NotNull(session, "session")->session;
    sluice::Require(
        own.Set(c::NotNull(variable, "variable"), c::Lend(*c::NotNull(value, "value"), own)));
  });
}

void sluice_session_free(sluice_session* session) { delete session; }
