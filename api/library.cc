#include "api/library.h"

#include "api/library_request.h"
#include "compiler/aot/c_header.h"
#include "compiler/aot/c_names.h"
#include "compiler/aot/library.h"
#include "core/io/file_names.h"
#include "core/io/input_file.h"
#include "core/io/output_file.h"

namespace sluice {
namespace {

// Its name may not be one that the user chose, so it must not cost them a file of their own.
void RequireReplaceable(const std::filesystem::path& header, const std::filesystem::path& library) {
  std::error_code ignored;
  const auto refuse = [&](const std::string& reason) {
    throw Error(
        Diagnostic{.code = "unwritable-file",
                   .message = "cannot write the header `" + header.string() + "`: " + reason,
                   .help = "choose another place with `--header`, or another `--name`"});
  };
  if (weakly_canonical(absolute(header, ignored), ignored) ==
      weakly_canonical(absolute(library, ignored), ignored)) {
    refuse("that is the library");
  }
  if (is_regular_file(header, ignored) && file_size(header, ignored) > 0 &&
      !aot::IsGeneratedHeader(FileContents(header).bytes())) {
    refuse("a file that Sluice did not write is there");
  }
}

FileFormat FormatOf(aot::OutputKind kind) {
  if (kind == aot::OutputKind::kObject) return FileFormat::kObjectFile;
  return kind == aot::OutputKind::kStatic ? FileFormat::kStaticLibrary : FileFormat::kSharedLibrary;
}

}  // namespace

absl::StatusOr<LibraryDescription> CompileLibrary(const Graph& graph,
                                                  const std::filesystem::path& path,
                                                  const LibraryOptions& options) {
  return CompileLibrary(Session(graph), path, options);
}

absl::StatusOr<LibraryDescription> CompileLibrary(const Session& session,
                                                  const std::filesystem::path& path,
                                                  const LibraryOptions& options) {
  return CatchErrors([&] {
    const aot::LibraryRequest request = ResolveLibrary(session, path, options);
    const std::filesystem::path header_path =
        options.header.value_or(path.parent_path() / (aot::ModelIdentifier(request.name) + ".h"));
    RequireOutputName(path, FormatOf(request.kind));
    RequireOutputName(header_path, FileFormat::kHeader);
    // A place that cannot be written is reported before the long part.
    if (std::error_code ignored; !is_other(path, ignored)) {
      std::ignore = OutputFile(path);
    } else if (!options.header) {
      Fail("unwritable-file", "`%s` is a device or a pipe, so the header needs a place: `--header`",
           path.string());
    }
    RequireReplaceable(header_path, path);

    aot::Library library = aot::BuildLibrary(request);
    const std::string header = aot::WriteHeader(library.description);
    OutputFile library_file(path);
    OutputFile header_file(header_path);
    library_file.Append(std::as_bytes(std::span(library.bytes)));
    header_file.Append(std::as_bytes(std::span(header)));
    library_file.Commit();
    header_file.Commit();
    return std::move(library.description);
  });
}

absl::StatusOr<LibraryDescription> DescribeLibrary(const std::filesystem::path& path) {
  return CatchErrors(
      [&] { return aot::ReadLibrary(FileContents(path).bytes(), path).description; });
}

}  // namespace sluice
