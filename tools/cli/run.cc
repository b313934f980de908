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
  return text == "nan" || text.ends_with("inf") ? QuotedJson(text) : text;
}

std::string ResultsAsJson(const Job& job, const Fetched& results) {
  std::string json = R"({"fetches":[)";
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& tensor = results[i];
    absl::StrAppend(&json, i > 0 ? "," : "", R"({"name":)", OneLine(job.fetch_names[i]),
                    R"(,"dtype":)", OneLine(ToString(tensor.dtype())), R"(,"shape":[)",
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

void RunSteps(Job& job, Trace* trace, const Options& options, const Console& console) {
  for (int64_t step = 1; step < options.steps; ++step) job.Step(trace);
  const Fetched results = job.Step(trace);
  if (options.save_checkpoint) Require(SaveCheckpoint(job.session, *options.save_checkpoint));
  if (!options.out)
    return Console::Print((console.json() ? ResultsAsJson : ResultsAsText)(job, results));
  job.Save(*options.out, results);
  console.Wrote(*options.out);
}

}  // namespace

void Run(const Options& options, const Console& console) {
  CheckOutputsOfRun(options);
  Job job = Job::Open(options);
  Trace trace;
  absl::Status status =
      CatchErrors([&] { RunSteps(job, options.trace ? &trace : nullptr, options, console); });
  // The trace of a run that failed shows how far it came.
  if (options.trace) status.Update(SaveTrace(*options.trace, trace, console));
  Require(status);
}

}  // namespace sluice::cli
