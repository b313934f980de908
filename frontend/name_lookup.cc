#include "frontend/name_lookup.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "frontend/basic_ops.h"

namespace sluice {
namespace {

constexpr size_t kMaxSuggestions = 3;
constexpr size_t kMaxPlaceholdersListed = 8;

struct ParsedName {
  std::string_view node;
  int output = 0;
};

ParsedName Parse(const NodeStore& store, std::string_view name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos || store.Find(name) != nullptr) return {name};
  const std::string_view digits = name.substr(colon + 1);
  int output = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), output);
  if (error != std::errc() || end != digits.end() || output < 0) return {name};
  return {name.substr(0, colon), output};
}

// Insertions, deletions, replacements and swaps of neighbours, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(before, last);
    std::swap(last, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string_view WithoutScope(std::string_view name) { return name.substr(name.rfind('/') + 1); }

// The names that are closest to `wanted`, if any is close. A wrong scope counts as one edit.
std::vector<std::string> NearestNames(const std::vector<std::string_view>& names,
                                      std::string_view wanted) {
  size_t best = std::max<size_t>(WithoutScope(wanted).size() / 3, 1);
  const auto distance = [&](std::string_view a, std::string_view b) {
    const size_t gap = std::max(a.size(), b.size()) - std::min(a.size(), b.size());
    return gap > best ? gap : EditDistance(a, b);
  };
  std::vector<std::string> nearest;
  for (const std::string_view name : names) {
    const size_t edits =
        std::min(distance(wanted, name), distance(WithoutScope(wanted), WithoutScope(name)) + 1);
    if (edits < best) nearest.clear();
    best = std::min(best, edits);
    if (edits == best && nearest.size() < kMaxSuggestions && std::ranges::count(nearest, name) == 0)
      nearest.emplace_back(name);
  }
  return nearest;
}

std::optional<Value> FindSignatureKey(const NodeStore& store, std::string_view key,
                                      std::string_view verb) {
  const Signature* signature = store.signature_in_use();
  if (signature == nullptr) return std::nullopt;
  std::array sides = {&signature->inputs, &signature->outputs};
  if (verb == "fetch") std::ranges::reverse(sides);
  for (const std::vector<Signature::Port>* ports : sides) {
    const auto port = std::ranges::find(*ports, key, &Signature::Port::key);
    if (port == ports->end()) continue;
    // An importer's stand-in for a key whose tensor it could not give.
    if (const Node& node = *port->value.node();
        node.defect && node.attributes.Has(kSignatureKeyAttr))
      throw Error(*node.defect);
    return port->value;
  }
  return std::nullopt;
}

std::string Advice(const NodeStore& store, std::string_view name, std::string_view verb) {
  const std::vector<const Node*> nodes = store.nodes();
  std::vector<std::string_view> known;
  if (const Signature* signature = store.signature_in_use()) {
    for (const auto* ports : {&signature->inputs, &signature->outputs}) {
      for (const Signature::Port& port : *ports) known.push_back(port.key);
    }
  }
  for (const Node* node : nodes) known.push_back(node->name);
  std::vector<std::string> names = NearestNames(known, name);
  if (!names.empty()) return "did you mean `" + absl::StrJoin(names, "` or `") + "`?";
  if (verb != "feed") return "";
  for (const Node* node : nodes) {
    if (node->op == &PlaceholderOp() || node->op == &PlaceholderWithDefaultOp()) {
      names.push_back(node->name);
    }
  }
  if (names.empty() || names.size() > kMaxPlaceholdersListed) return "";
  return "its placeholders are `" + absl::StrJoin(names, "`, `") + "`";
}

}  // namespace

const Node& FindNode(const NodeStore& store, std::string_view name, std::string_view verb) {
  if (const std::optional<Value> value = FindSignatureKey(store, name, verb)) return *value->node();
  const std::string_view node_name = Parse(store, name).node;
  if (const Node* node = store.Find(node_name)) return *node;
  throw Error(Diagnostic{
      .code = "unknown-name",
      .message = absl::StrFormat("cannot %s `%s`: the graph has no such node", verb, name),
      .help = Advice(store, node_name, verb)});
}

Value FindValue(const NodeStore& store, std::string_view name, std::string_view verb) {
  if (const std::optional<Value> value = FindSignatureKey(store, name, verb)) return *value;
  const Node& node = FindNode(store, name, verb);
  const int output = Parse(store, name).output;
  if (output < std::ssize(node.types)) return {&node, output};
  // How many outputs such a node has is only a guess.
  if (node.defect) throw Error(Blame(node, *node.defect));
  throw Error(Blame(node, {.code = "unknown-name",
                           .message = absl::StrFormat("cannot %s `%s`: the node has %s", verb, name,
                                                      CountOf(std::ssize(node.types), "output")),
                           .help = node.types.empty() ? "run it as a target instead" : ""}));
}

}  // namespace sluice
