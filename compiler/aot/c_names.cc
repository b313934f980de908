#include "compiler/aot/c_names.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace sluice::aot {
namespace {

constexpr size_t kMaxLength = 64;

// The keywords of C and C++, the lower-case macros of compilers and of libc, and the header's
// types.
constexpr const char* kReserved =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t class co_await co_return co_yield compl complex concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double dynamic_cast else "
    "enum errno explicit export extern false float for friend goto i386 if imaginary inline int "
    "int8_t int16_t int32_t int64_t linux long math_errhandling mutable namespace new noexcept "
    "noreturn not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed size_t sizeof static static_assert "
    "static_cast stderr stdin stdout struct switch template this thread_local throw true try "
    "typedef typeid typename typeof typeof_unqual uint8_t uint16_t uint32_t uint64_t union unix "
    "unsigned using virtual void volatile wchar_t while xor xor_eq";

// Its letters and digits, with one underscore for each gap between them.
std::string Words(std::string_view name) {
  std::string words;
  bool in_gap = false;
  for (const char letter : name.substr(0, kMaxLength)) {
    const bool is_kept = absl::ascii_isalnum(letter);
    if (is_kept && in_gap && !words.empty()) words += '_';
    if (is_kept) words += letter;
    in_gap = !is_kept;
  }
  return words;
}

std::string Identifier(std::string_view name, const std::string& fallback) {
  const std::string words = Words(name);
  if (words.empty()) return fallback;
  return absl::ascii_isdigit(words[0]) ? fallback + "_" + words : words;
}

// Adds `stem` to a scope, or else "stem_2", "stem_3"... The name is free with the suffix too.
std::string TakeName(std::set<std::string>& taken, const std::string& stem,
                     const std::string& suffix = "") {
  std::string name = stem;
  for (int i = 2; taken.contains(name) || taken.contains(name + suffix); ++i)
    name = absl::StrCat(stem, "_", i);
  taken.insert({name, name + suffix});
  return name;
}

}  // namespace

std::string ModelIdentifier(std::string_view name) {
  const std::string identifier = Identifier(name, "model");
  // With "_create" after them, these are libc's.
  const std::set<std::string> taken = {"epoll", "memfd",   "pthread", "thrd",
                                       "timer", "timerfd", "tss"};
  return taken.contains(identifier) ? identifier + "_model" : identifier;
}

std::vector<FunctionNames> NamesOf(const LibraryDescription& library) {
  const std::set<std::string> reserved = absl::StrSplit(kReserved, ' ');
  std::set<std::string> functions = {"create",       "destroy",     "get_variable",
                                     "set_variable", "last_error",  "instance",
                                     "status",       "sluice_call", "sluice_call_open"};
  std::set<std::string> macros;
  std::vector<FunctionNames> all;
  for (const LibraryDescription::Function& function : library.functions) {
    const std::string stem = absl::AsciiStrToLower(Words(function.name));
    FunctionNames& names = all.emplace_back();
    names.symbol = library.name + "_" + TakeName(functions, stem.empty() ? "run" : stem);
    std::set<std::string> parameters = {"instance", "batch"};
    const auto add = [&](const LibraryDescription::Port& port, const std::string& role) {
      // In lower case, so that it cannot be one of the caller's macros.
      std::string name = absl::AsciiStrToLower(Identifier(port.name, role));
      if (reserved.contains(name)) name += "_" + role;
      name = TakeName(parameters, name, function.has_open_sizes ? "_shape" : "_count");
      const std::string macro = TakeName(macros, absl::AsciiStrToUpper(names.symbol + "_" + name));
      names.ports.push_back(
          {name,
           function.has_open_sizes ? TakeName(parameters, name + "_capacity") : name + "_count",
           macro + "_COUNT"});
    };
    for (const LibraryDescription::Port& port : function.inputs) add(port, "input");
    for (const LibraryDescription::Port& port : function.outputs) add(port, "output");
  }
  return all;
}

DType CountedType(DType dtype) { return dtype == kC64 ? kF32 : dtype; }

}  // namespace sluice::aot
