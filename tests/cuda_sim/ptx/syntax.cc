#include "tests/cuda_sim/ptx/syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "tests/cuda_sim/fault.h"

namespace cuda_sim::ptx {
namespace {

bool IsWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' ||
         c == '.';
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) { Next(); }

  Source ParseSource() {
    Source source;
    Expect(".version");
    std::string_view version = Next();
    if (version.size() != 3) Reject("a version such as 8.0");
    source.version = ((version[0] - '0') * 10) + (version[2] - '0');
    Expect(".target");
    if (!token_.starts_with("sm_")) Reject("a target such as sm_80");
    std::from_chars(token_.begin() + 3, token_.end(), source.target);
    Next();
    Expect(".address_size");
    Expect("64");
    while (!token_.empty()) {
      if (Accept(".visible") || Accept(".weak") || Accept(".extern")) continue;
      if (token_ == ".entry" || token_ == ".func") {
        ParseFunction(source);
      } else {
        source.variables.push_back(ParseVariable());
        Expect(";");
      }
    }
    return source;
  }

 private:
  void Skip(size_t count) {
    count = std::min(count, rest_.size());
    line_ += std::count(rest_.begin(), rest_.begin() + count, '\n');
    rest_.remove_prefix(count);
  }

  size_t Past(std::string_view end) const {
    return std::min(rest_.find(end, 1), rest_.size()) + end.size();
  }

  // Returns the current token and moves on.
  std::string_view Next() {
    while (true) {
      Skip(rest_.find_first_not_of(" \t\r\n"));
      if (!rest_.starts_with("//") && !rest_.starts_with("/*")) break;
      Skip(Past(rest_[1] == '/' ? "\n" : "*/"));
    }
    size_t size = std::ranges::find_if_not(rest_, IsWordCharacter) - rest_.begin();
    if (size == 0) size = rest_.starts_with('"') ? Past("\"") : 1;
    std::string_view previous = std::exchange(token_, rest_.substr(0, size));
    rest_.remove_prefix(token_.size());
    return previous;
  }

  [[noreturn]] void Reject(std::string_view expected) const {
    Fail(CUDA_ERROR_INVALID_PTX, "line ", line_, ": expected ", expected, ", found `", token_, "`");
  }

  bool Accept(std::string_view token) {
    if (token_ != token) return false;
    Next();
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Reject(Join("`", token, "`"));
  }

  std::string_view ParseName() {
    if (token_.empty() || !IsWordCharacter(token_[0]) || token_[0] == '.') Reject("a name");
    return Next();
  }

  // An integer, or a float written as its bits.
  uint64_t ParseNumber() {
    bool negative = Accept("-");
    std::string_view digits = token_;
    if (digits.ends_with('U')) digits.remove_suffix(1);
    bool hex = digits.size() > 2 && digits[0] == '0' &&
               std::string_view("xXfFdD").find(digits[1]) != std::string_view::npos;
    if (hex) digits.remove_prefix(2);
    uint64_t value = 0;
    auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, hex ? 16 : 10);
    if (error != std::errc() || end != digits.end()) Reject("a number");
    Next();
    return negative ? -value : value;
  }

  // The items of a list whose opening bracket has been read.
  template <typename Item>
  std::vector<Item> ParseList(Item (Parser::*parse)(), std::string_view close) {
    std::vector<Item> items;
    if (Accept(close)) return items;
    do items.push_back((this->*parse)());
    while (Accept(","));
    Expect(close);
    return items;
  }

  Variable ParseVariable() {
    Variable variable;
    std::optional<Space> space =
        token_.starts_with('.') ? SpaceNamed(token_.substr(1)) : std::nullopt;
    if (!space) Reject("a declaration");
    variable.space = *space;
    Next();
    if (Accept(".align")) variable.alignment = ParseNumber();
    std::optional<Type> type = token_.starts_with('.') ? TypeNamed(token_.substr(1)) : std::nullopt;
    if (!type) Reject("a type");
    variable.type = *type;
    Next();
    if (Accept(".ptr")) {
      Accept(".global");
      if (Accept(".align")) ParseNumber();
    }
    variable.name = ParseName();
    uint64_t element = type->pair ? 4 : type->bits / 8;
    variable.size = element;
    variable.alignment = std::max(variable.alignment, element);
    if (Accept("<")) {
      variable.range = ParseNumber();
      Expect(">");
    }
    while (Accept("[")) {
      variable.size *= token_ == "]" ? 0 : ParseNumber();
      Expect("]");
    }
    if (!Accept("=")) return variable;
    for (uint64_t value :
         Accept("{") ? ParseList(&Parser::ParseNumber, "}") : std::vector{ParseNumber()}) {
      for (uint64_t i = 0; i < element; ++i) variable.initial.push_back(std::byte(value >> 8 * i));
    }
    if (variable.initial.size() > variable.size) Reject("no more values than elements");
    return variable;
  }

  Operand ParseOperand() {
    if (Accept("{")) return {.list = ParseList(&Parser::ParseOperand, "}")};
    if (Accept("(")) return {.list = ParseList(&Parser::ParseOperand, ")")};
    if (Accept("[")) {
      Operand address = ParseOperand();
      Expect("]");
      return address;
    }
    if (token_ == "-" || (!token_.empty() && IsDigit(token_[0]))) return {.value = ParseNumber()};
    Operand operand;
    operand.negated = Accept("!");
    operand.name = ParseName();
    if (Accept("+")) operand.value = ParseNumber();
    if (Accept("|")) return {.list = {operand, ParseOperand()}};
    return operand;
  }

  Dim3 ParseDim3() {
    Dim3 dims = {1, 1, 1};
    for (uint32_t& dim : dims) {
      dim = ParseNumber();
      if (!Accept(",")) break;
    }
    return dims;
  }

  void ParseFunction(Source& source) {
    Function function;
    function.is_entry = Next() == ".entry";
    if (Accept("(")) function.results = ParseList(&Parser::ParseVariable, ")");
    function.name = ParseName();
    if (Accept("(")) function.parameters = ParseList(&Parser::ParseVariable, ")");
    while (token_.starts_with('.')) {
      if (Accept(".maxntid")) {
        function.max_threads = ParseDim3();
      } else if (Accept(".reqntid")) {
        function.required_threads = ParseDim3();
      } else if (Accept(".minnctapersm") || Accept(".maxnreg")) {
        ParseNumber();
      } else {
        Expect(".noreturn");
      }
    }
    if (Accept(";")) return;
    if (function.max_threads && function.required_threads)
      Reject("only one of .maxntid and .reqntid");
    ParseBlock(function.body);
    source.functions.push_back(std::move(function));
  }

  void ParseBlock(std::vector<Statement>& body) {
    Expect("{");
    body.push_back({.kind = Statement::Kind::kOpen});
    while (!Accept("}")) {
      if (token_ == "{") {
        ParseBlock(body);
      } else if (Accept(".pragma")) {
        Next();
        Expect(";");
      } else if (token_.starts_with('.')) {
        Statement statement{Statement::Kind::kVariable, line_};
        statement.variable = ParseVariable();
        body.push_back(statement);
        while (Accept(",")) {
          statement.variable.name = ParseName();
          body.push_back(statement);
        }
        Expect(";");
      } else {
        body.push_back(ParseStatement());
      }
    }
    body.push_back({.kind = Statement::Kind::kClose});
  }

  Statement ParseStatement() {
    Statement statement{Statement::Kind::kInstruction, line_};
    if (Accept("@")) statement.guard = ParseOperand();
    statement.name = ParseName();
    if (Accept(":")) {
      statement.kind = Statement::Kind::kLabel;
      if (!Accept(".branchtargets")) return statement;
      statement.kind = Statement::Kind::kTargets;
    }
    statement.operands = ParseList(&Parser::ParseOperand, ";");
    return statement;
  }

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace

std::optional<Type> TypeNamed(std::string_view name) {
  if (name == "pred") return Type{'p', 32};
  if (name.empty() || std::string_view("bsuf").find(name[0]) == std::string_view::npos) return {};
  std::string_view bits = name.substr(1);
  if (bits == "8" && name[0] != 'f') return Type{name[0], 8};
  if (bits == "16" || bits == "16x2") return Type{name[0], 16, bits == "16x2"};
  if (bits == "32") return Type{name[0], 32};
  if (bits == "64") return Type{name[0], 64};
  return {};
}

std::optional<Space> SpaceNamed(std::string_view name) {
  if (name == "global" || name == "const") return Space::kGlobal;
  if (name == "shared") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param") return Space::kParam;
  if (name == "reg") return Space::kRegister;
  return {};
}

Source Parse(std::string_view text) { return Parser(text).ParseSource(); }

}  // namespace cuda_sim::ptx
