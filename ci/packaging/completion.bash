# Completes from the program's own help and lists, so it cannot fall behind them.
_rdmabench() {
  local program=$1 word=$2 previous=$3 choices=
  _rdmabench_names() { "$program" "$@" 2>/dev/null | sed -n 's/^  \([a-z][a-z0-9_-]*\) .*/\1/p'; }
  if ((COMP_CWORD == 1)); then
    choices="$(_rdmabench_names --help) --help --version"
  elif [[ $word == -* ]]; then
    choices=$({
      "$program" "${COMP_WORDS[1]}" --help
      [[ ${COMP_WORDS[1]} != run ]] || "$program" list axes
    } 2>/dev/null | grep '^ *-' | grep -oE -- '--[a-z][a-z_-]*')
  elif [[ $previous == -d || $previous == --*device ]]; then
    choices="sim $(_rdmabench_names list devices)"
  elif [[ $previous == --peer || $previous == --via ]]; then
    choices=$(compgen -A hostname)
  elif [[ ${COMP_WORDS[1]} == run && $COMP_CWORD == 2 ]]; then
    choices="$(_rdmabench_names list benchmarks) $(_rdmabench_names list suites)"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _rdmabench rdmabench
