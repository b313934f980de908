#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/io/json_text.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/outputs.h"

namespace sluice::cli {
namespace {

// JSON has no NaN or infinity, so those are strings. A complex number is a pair. Bytes that are not
// UTF-8 are an object, as TensorFlow Serving has them.
std::string ElementToJson(const Tensor& tensor, int64_t position) {
  if (tensor.dtype() == kString) {
    const std::string& bytes = tensor.strings()[position];
    return ValidUtf8(bytes) == bytes ? QuotedJson(bytes)
                                     : R"({"b64":")" + absl::Base64Escape(bytes) + "\"}";
  }
  if (tensor.dtype() == kC64) {
    const std::complex<float> element = tensor.data<std::complex<float>>()[position];
    return "[" + ElementToJson(element.real(), 0) + "," + ElementToJson(element.imag(), 0) + "]";
  }
  const std::string text = ElementToString(tensor, position);
  return text == "nan" || text.ends_with("inf") ? JsonString(text) : text;
}

std::string ResultsAsJson(const Job& job, const Fetched& results) {
  std::string json = R"({"fetches":[)";
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& tensor = results[i];
    absl::StrAppend(&json, i > 0 ? "," : "", R"({"name":)", JsonString(job.fetch_names[i]),
                    R"(,"dtype":)", JsonString(ToString(tensor.dtype())), R"(,"shape":[)",
                    absl::StrJoin(tensor.dims(), ","), R"(],"data":[)");
    for (int64_t position = 0; position < tensor.size(); ++position) {
      absl::StrAppend(&json, position > 0 ? "," : "", ElementToJson(tensor, position));
    }
    json += "]}";
  }
  return json + "]}\n";
}

std::string ResultsAsText(const Job& job, const Fetched& results) {
  std::string text;
  for (size_t i = 0; i < results.size(); ++i) {
    absl::StrAppend(&text, Printable(job.fetch_names[i]), ": ", ToString(results[i]), "\n");
  }
  return text;
}

absl::Status RunSteps(Job& job, Trace* trace, const Options& options, const Console& console) {
  absl::StatusOr<Fetched> results = job.Step(trace);
  for (int64_t step = 1; step < options.steps && results.ok(); ++step) results = job.Step(trace);
  if (!results.ok()) return results.status();
  if (options.save_checkpoint) {
    absl::Status saved = SaveCheckpoint(job.session, *options.save_checkpoint);
    if (!saved.ok()) return saved;
  }

  if (!options.out) {
    return Console::Print((console.json() ? ResultsAsJson : ResultsAsText)(job, *results));
  }
  const absl::Status saved = job.Save(*options.out, *results);
  return saved.ok() ? console.Wrote(*options.out) : saved;
}

}  // namespace

absl::Status Run(const Options& options, const Console& console) {
  if (absl::Status fit = CheckOutputsOfRun(options); !fit.ok()) return fit;
  absl::StatusOr<Job> job = Job::Open(options);
  if (!job.ok()) return job.status();
  Trace trace;
  absl::Status status = RunSteps(*job, options.trace ? &trace : nullptr, options, console);
  // The trace of a run that failed shows how far it came.
  if (options.trace) status.Update(SaveTrace(*options.trace, trace, console));
  return status;
}

}  // namespace sluice::cli
