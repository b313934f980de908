#!/usr/bin/env bash
# usage: embed_page.sh HTML CSS DAGRE_JS DAGRE_MIN_JS SCRIPT...
# Prints the C++ definition of the fixed part of a graph's web page.
set -euo pipefail

# The minified library has lost the notices that its licences require.
notices() {
  awk '/^[ \t]*\/\*/ { comment = "" }
       { comment = comment $0 "\n" }
       /\*\/[ \t]*$/ && comment ~ /Copyright/ { printf "%s", comment; comment = "" }' "$1"
}

echo '#include <string_view>'
echo 'namespace sluice::view {'
echo 'using namespace std::string_view_literals;'
printf 'extern const std::string_view kPageText = R"sluice_page('
cat "$1"
printf '<style>\n%s\n</style>\n' "$(cat "$2")"
printf '<script>\n// dagre, with graphlib and Lo-Dash.\n%s\n%s\n</script>\n' \
  "$(notices "$3")" "$(cat "$4")"
for script in "${@:5}"; do
  printf '<script>\n%s\n</script>\n' "$(cat "$script")"
done
echo ')sluice_page"sv;'
echo '}  // namespace sluice::view'
