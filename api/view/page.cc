// The web page: fixed text, and then the outline as JSON, which page/model.js reads.

#include <array>
#include <unordered_map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/view/outline.h"
#include "core/diagnostics/portable_site.h"
#include "core/io/json_text.h"
#include "frontend/basic_ops.h"
#include "frontend/saved/graph_file.h"

namespace sluice::view {

// The build makes it from the files in page/ and the layout library.
extern const std::string_view kPageText;

namespace {

constexpr size_t kMaxAttributeLength = 200;
constexpr std::array kGroupKinds = {"scope", "control", "region", "section", "aside"};

template <typename Items, typename Describe>
std::string List(const Items& items, const Describe& describe) {
  const auto append = [&](std::string* out, const auto& item) {
    absl::StrAppend(out, describe(item));
  };
  return absl::StrCat("[", absl::StrJoin(items, ",", append), "]");
}

std::string AttributeText(const Attribute& attribute) {
  const auto text = []<typename T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return ToString(value.type());
    } else if constexpr (std::is_same_v<T, DType> || std::is_same_v<T, Shape> ||
                         std::is_same_v<T, symbolic::Sizes>) {
      return ToString(value);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return absl::StrCat(value);
    } else {
      return "[" + absl::StrJoin(value, ", ") + "]";
    }
  };
  const std::string whole = std::visit(text, attribute);
  return whole.size() > kMaxAttributeLength ? whole.substr(0, kMaxAttributeLength) + "…" : whole;
}

std::string AttributeText(const Node& node, const Attributes::Entry& attribute) {
  if (attribute.name != "files") return AttributeText(attribute.value);
  std::vector<std::string> files = saved::FilesReadBy(node);
  std::ranges::transform(files, files.begin(), PortablePath);
  return AttributeText(files.empty() ? attribute.value : Attribute(files));
}

// A letter for each thing that holds.
std::string FlagsOf(const Entry& entry) {
  const Node& node = *entry.node;
  const std::array<std::pair<char, bool>, 8> flags = {{
      {'w', entry.is_wanted},
      {'n', entry.is_needed},
      {'f', entry.is_fed},
      {'p', entry.is_on_path},
      {'s', entry.is_set_aside},
      {'v', node.op->role == Role::kVariable},
      {'c', node.op == &ConstantOp() || node.op == &NumberOp()},
      {'i', node.op == &PlaceholderOp() || node.op == &PlaceholderWithDefaultOp()},
  }};
  std::string letters;
  for (const auto& [letter, holds] : flags) {
    if (holds) letters += letter;
  }
  return letters;
}

class PageData {
 public:
  explicit PageData(const Outline& outline) : outline_(outline) {}

  std::string ToJson() {
    const auto number = [](int value) { return value; };
    std::string json = absl::StrCat(R"({"title":)", Text(outline_.title), R"(,"hasRun":)",
                                    outline_.has_run ? "true" : "false");
    const auto add = [&](const char* key, const std::string& value) {
      absl::StrAppend(&json, ",\n\"", key, "\":", value);
    };
    add("nodes", List(outline_.entries, [&](const Entry& entry) { return NodeRow(entry); }));
    add("groups", List(outline_.groups, [&](const Group& group) {
          return Row(Text(kGroupKinds.at(static_cast<size_t>(group.kind))), Text(group.label),
                     group.parent, group.is_hub);
        }));
    add("edges", List(outline_.edges, [](const Edge& edge) {
          return Row(edge.from, edge.to, edge.is_control, edge.is_on_path);
        }));
    add("paths", List(outline_.paths, [&](const auto& path) { return List(path, number); }));
    add("sites", List(sites_, [&](const auto& site) { return SiteRow(*site); }));
    add("texts", "[" + absl::StrJoin(texts_, ",") + "]");
    return json + "}";
  }

 private:
  template <typename First, typename... Rest>
  static std::string Row(const First& first, const Rest&... rest) {
    std::string row = absl::StrCat("[", first);
    (absl::StrAppend(&row, ",", rest), ...);
    return row + "]";
  }

  // Its position in the table of texts.
  size_t Text(const std::string& text) {
    const auto [known, is_new] = text_numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(QuotedJson(Printable(text)));
    return known->second;
  }

  int64_t Site(const Node& node) {
    std::shared_ptr<const DefinitionSite::Text> site = node.site.text();
    if (!site) return kNone;
    const auto [known, is_new] = site_numbers_.try_emplace(site.get(), sites_.size());
    if (is_new) sites_.push_back(std::move(site));
    return known->second;
  }

  std::string SiteRow(const DefinitionSite::Text& site) {
    return Row(Text(outline_.has_source_lines ? site.excerpt : ""),
               List(Portable(site).frames, [&](const SourceFrame& frame) {
                 return Row(Text(frame.function), Text(frame.file), frame.line, frame.column);
               }));
  }

  std::string NodeRow(const Entry& entry) {
    const Node& node = *entry.node;
    const auto id = [&](const Node* other) {
      return other != nullptr && other->store == node.store ? other->id : kNone;
    };
    const auto input = [&](Value value) { return Row(id(value.node()), value.index()); };
    const auto attribute = [&](const Attributes::Entry& each) {
      return Row(Text(each.name), Text(AttributeText(node, each)));
    };
    const auto type = [&](const TensorType& each) { return Text(ToString(each)); };
    return Row(Text(node.name), Text(entry.label), Text(entry.op), Text(ResultText(outline_, node)),
               Text(FlagsOf(entry)), entry.group,
               entry.is_attached ? OriginOfAttached(outline_, node).id : kNone, entry.host,
               Site(node), Text(ErrorText(node)), List(node.types, type), List(node.inputs, input),
               List(node.control_inputs, id), List(node.attributes.entries(), attribute));
  }

  const Outline& outline_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, size_t> text_numbers_;
  std::vector<std::shared_ptr<const DefinitionSite::Text>> sites_;
  std::unordered_map<const DefinitionSite::Text*, int64_t> site_numbers_;
};

}  // namespace

std::string PageOf(const Outline& outline) {
  std::string page(kPageText);
  absl::StrAppend(&page, R"(<script id="graph" type="application/json">)",
                  PageData(outline).ToJson(), "</script>\n");
  return page;
}

}  // namespace sluice::view
