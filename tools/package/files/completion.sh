#!/usr/bin/env bash
# Completion for `sluice`. It reads the program's own help, so it knows whatever that does.

_sluice() {
  local program=${1/#\~/~} word=$2 before=$3 help words
  if ((COMP_CWORD == 1)); then
    help=$("$program" --help 2>/dev/null)
  else
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
  fi
  # Bash makes a word of the `=` in `--flag=value`.
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}

  if [[ $word == -* ]]; then
    words=$(awk '/^  -/ { gsub(",", "\n", $1); print $1 }' <<<"$help")
  elif ((COMP_CWORD == 1)); then
    words=$(awk '/^Subcommands:/ { listed = 1 } listed && /^  [a-z]/ { print $1 }' <<<"$help")
  else
    # A flag's choices. Where there are none, Bash offers files.
    words=$(awk -v flag=",$before," \
      '/^  -/ && index("," $1 ",", flag) && $2 ~ /^[a-z][a-z0-9|-]*$/ { gsub(/\|/, "\n", $2); print $2 }' \
      <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _sluice sluice
