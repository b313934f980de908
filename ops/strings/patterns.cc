#include "ops/strings/patterns.h"

#include <re2/re2.h>

#include <map>
#include <memory>
#include <mutex>

#include "ops/strings/text.h"

namespace sluice {
namespace {

// A model has few patterns, but they can be fed.
constexpr size_t kMaxKeptPatterns = 128;

std::shared_ptr<const RE2> Compiled(const std::string& pattern) {
  static auto* const mutex = new std::mutex;
  static auto* const kept = new std::map<std::string, std::shared_ptr<const RE2>>;
  const std::scoped_lock lock(*mutex);
  if (const auto entry = kept->find(pattern); entry != kept->end()) return entry->second;
  auto compiled = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!compiled->ok()) {
    Fail("invalid-argument", "%s is not a regular expression of RE2: %s", Shown(pattern),
         compiled->error());
  }
  if (kept->size() == kMaxKeptPatterns) kept->clear();
  return (*kept)[pattern] = std::move(compiled);
}

}  // namespace

Tensor RegexFullMatch(const Tensor& strings, const std::string& pattern) {
  const std::shared_ptr<const RE2> regex = Compiled(pattern);
  return MapToNumbers<bool>(strings,
                            [&](std::string_view text) { return RE2::FullMatch(text, *regex); });
}

Tensor RegexReplace(const Tensor& strings, const std::string& pattern, const std::string& rewrite,
                    bool all) {
  const std::shared_ptr<const RE2> regex = Compiled(pattern);
  if (std::string reason; !regex->CheckRewriteString(rewrite, &reason))
    Fail("invalid-argument", "%s cannot replace %s: %s", Shown(rewrite), Shown(pattern), reason);
  return MapStrings(strings, [&](std::string_view text) {
    std::string result(text);
    if (all) {
      RE2::GlobalReplace(&result, *regex, rewrite);
    } else {
      RE2::Replace(&result, *regex, rewrite);
    }
    return result;
  });
}

}  // namespace sluice
