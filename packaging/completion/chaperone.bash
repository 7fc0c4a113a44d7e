# Completion of chaperone, specc and ghost-emu, for bash-completion.
# shellcheck shell=bash

_chaperone_offer() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# _chaperone_supervisors PROGRAM
_chaperone_supervisors() {
  _filedir '@(sup|so)'
  _chaperone_offer "$("$1" list 2>/dev/null | sed -n 's/^  \([a-z][a-z-]*\): .*/\1/p')"
}

# _chaperone_parameters PROGRAM SUPERVISOR
_chaperone_parameters() {
  # Only a bundled one: to list a file is to run its code.
  [[ $2 =~ ^[a-z][a-z-]*$ ]] || return
  compopt -o nospace
  _chaperone_offer "$("$1" list "$2" 2>/dev/null | sed -n 's/^ *-p \([a-z_]*=\).*/\1/p')"
}

# Sets `operand` to the index of the first word from $1 on that is neither an option nor its value,
# and `supervisor` to the last one named before it. $2 has the options that take no value.
_chaperone_scan() {
  for ((operand = $1; operand < cword; ++operand)); do
    case ${words[operand]} in
      --)
        ((++operand))
        return 0
        ;;
      -s | --supervisor) supervisor=${words[++operand]} ;;
      --supervisor=*) supervisor=${words[operand]#*=} ;;
      --*=* | -[a-zA-Z]?*) ;;
      -*) [[ " $2 " == *" ${words[operand]} "* ]] || ((++operand)) ;;
      *) return 0 ;;
    esac
  done
  return 1
}

# _init_completion joins `KEY=VALUE` and `HOST:PORT` in `words`, but not in COMP_WORDS.
_chaperone_command() {
  local text='' wanted offset
  printf -v wanted %s "${words[@]:0:operand}"
  for ((offset = 0; ${#text} < ${#wanted}; ++offset)); do
    ((offset < COMP_CWORD)) || break
    text+=${COMP_WORDS[offset]}
  done
  _command_offset "$offset"
}

_chaperone() {
  local cur prev words cword split operand supervisor=''
  _init_completion -s -n : || return
  local program=${words[0]/#\~/$HOME}
  local shared='-s --supervisor -p --param --map --log --stats --no-push-down -h --help'
  local rules='--read --write --read-only --deny --net --listen --list --create --home --env --keep-fd'
  rules+=' --profile --include --except --may-read --may-list --may-write --protect --share'
  rules+=' --timeout --max-memory --max-processes'
  local options='-h --help'

  if ((cword == 1)); then
    _chaperone_offer run confine learn changes undo attach report model list residue lifetime doctor help --help --version
    return
  fi
  case ${words[1]} in
    run | attach) options=$shared ;;
    confine) options="$shared $rules --explain --keep-daemons --engine --ask --ask-with --journal" ;;
    report) options+=' --all --timeline' ;;
    changes) options+=' --diff' ;;
    model) options+=' --dot' ;;
    lifetime) options+=' --json -o --output' ;;
    undo) options+=' --force' ;;
    learn) options="$shared $rules -o --output" ;;
    residue) options+=' --needle-file' ;;
  esac
  if _chaperone_scan 2 '--stats --no-push-down --explain --keep-daemons --ask --json -h --help' && [[ ${words[1]} == @(run|confine|learn|lifetime) ]]; then
    _chaperone_command
    return
  fi

  case $prev in
    -s | --supervisor) _chaperone_supervisors "$program" ;;
    -p | --param) _chaperone_parameters "$program" "$supervisor" ;;
    --engine) _chaperone_offer auto monitor ;;
    --list | --home | --journal) _filedir -d ;;
    --env) mapfile -t COMPREPLY < <(compgen -e -- "$cur") ;;
    --protect) _chaperone_offer git ;;
    --share) _chaperone_offer git-identity path wayland x11 ;;
    --profile | --include)
      _filedir
      _chaperone_offer "$("$program" list 2>/dev/null | sed -n '/^Profiles/,/^$/s/^  \([^ ]*\).*/\1/p')"
      ;;
    --except | --may-read | --may-list | --may-write | --ask-with | --timeline) _filedir ;;
    --net | --listen | --keep-fd | --timeout | --max-memory | --max-processes) ;;
    --map | --log | --read | --write | --read-only | --deny | --create | -o | --output | --needle-file)
      _filedir
      ;;
    *)
      [[ $split == true ]] && return
      case $cur:${words[1]} in
        -*) _chaperone_offer "$options" ;;
        *:run | *:confine | *:learn | *:lifetime) _chaperone_command ;;
        *:list) _chaperone_supervisors "$program" ;;
        *:attach) _pids ;;
        *:report | *:model | *:changes | *:undo) _filedir ;;
        *:residue)
          _pids
          _filedir
          ;;
      esac
      ;;
  esac
}

_chaperone_specc() {
  local cur prev words cword
  _init_completion || return
  case $prev:$cur in
    -I:*) _filedir -d ;;
    -o:* | --depfile:*) _filedir ;;
    *:-*) _chaperone_offer -o -I --check --emit-cpp --depfile --cache-entry -h --help --version ;;
    *) _filedir '@(sup|cc|cpp|cxx)' ;;
  esac
}

_chaperone_ghost_emu() {
  local cur prev words cword split operand supervisor=''
  _init_completion -s || return
  if _chaperone_scan 1 '--stats --monitored -h --help --version'; then
    _filedir
    return
  fi
  case $prev:$cur in
    --protect:*) _chaperone_offer none kernel-xor process-xor encrypt table ;;
    -s:* | --supervisor:*) _filedir so ;;
    -L:*) _filedir -d ;;
    -p:* | --param:* | --windows:* | --log-fd:* | --argv0:*) ;;
    *:-*)
      _chaperone_offer --protect -L --windows --stats -s --supervisor -p --param --log --log-fd \
        --argv0 --monitored -h --help --version
      ;;
    *) _filedir ;;
  esac
}

complete -F _chaperone chaperone
complete -F _chaperone_specc specc
complete -F _chaperone_ghost_emu ghost-emu
