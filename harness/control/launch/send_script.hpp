#pragma once

#include <string_view>

namespace rdmabench {

// The command that the login shell gets. It has no newline, backslash or '!', so that csh and fish pass it on
// as sh does. It reads the script as one line of input, and `read` takes no byte beyond that line.
constexpr std::string_view run_script_from_input =
    R"sh(exec /bin/sh -c 'read -r script && eval "$(printf %b "$script")"')sh";

// The host's side of --send-program, for any POSIX shell. These functions are followed by one call of
// `prepare`, one of `fetch` for each file, and one of `launch`. The host asks for each file that it lacks,
// and last for the token, so no reader can take bytes that are meant for the next. SshLog reads what it says.
constexpr std::string_view send_functions = R"sh(
say() { printf 'rdmabench-send: %s\n' "$*"; }
fail() { say "failed: $*"; exit 1; }
bad_folder() { fail "$top $1: choose another folder with --send-to"; }
cannot_write() { bad_folder "cannot be written (${error##*: })"; }
must_run() { [ -x "$1" ] || bad_folder 'does not allow programs to run, as when it is mounted noexec'; }
is_intact() { [ "$(sha256sum 2>/dev/null <"$1")" = "$2  -" ]; } 2>/dev/null

# prepare ARCHITECTURE KEY [FOLDER]
prepare() {
  say begun
  for tool in uname id find mkdir mktemp chmod head sha256sum ln mv rm touch; do
    command -v $tool >/dev/null || fail "it has no '$tool' command: install coreutils and findutils there"
  done
  [ "$(uname -m)" = "$1" ] ||
    fail "it is $(uname -m), and this program is for $1: install a build for it, and give --remote-program"
  umask 077
  top=${3:-${XDG_CACHE_HOME:-$HOME/.cache}}/rdmabench-programs-$(id -u)
  case $top in /*) ;; *) top=$PWD/$top ;; esac
  error=$(mkdir -p "$top" 2>&1) || cannot_write
  # In a folder like /tmp, another user may have taken the name first.
  [ -n "$(find "$top" -prune -type d -user "$(id -u)" ! -perm /077)" ] ||
    bad_folder "is a link, or is not this user's private folder"
  copy=$top/$2 part=
  trap 'rm -f "$part"' EXIT
  trap 'exit 1' HUP PIPE TERM
  # Copies that no run has used for a week are removed, and so is what a killed transfer has left.
  touch -c "$copy" 2>/dev/null
  find "$top" -mindepth 1 -maxdepth 1 -mtime +6 -exec rm -rf {} + 2>/dev/null
}

# fetch NUMBER PATH BYTES SHA256
fetch() {
  file=$copy/$2
  is_intact "$file" "$4" && return
  error=$(mkdir -p "${file%/*}" 2>&1) && error=$(mktemp "$top/part-XXXXXXXXXX" 2>&1) || cannot_write
  part=$error
  chmod 700 "$part"
  must_run "$part"
  say "wants $1;"
  error=$(trap '' XFSZ; head -c "$3" 2>&1 >"$part") || cannot_write
  is_intact "$part" "$4" ||
    fail "$2 arrived damaged: check the disk under $top, and that --ssh-command passes binary input unchanged"
  # A link never replaces a good file. On NFS that would crash the other hosts that are running it.
  ln "$part" "$file" 2>/dev/null || is_intact "$file" "$4" || error=$(mv -f "$part" "$file" 2>&1) || cannot_write
  rm -f "$part"
}

# launch NUMBER ARGUMENT...
launch() {
  program=$copy/bin/rdmabench
  must_run "$program"
  # The loader expands $ORIGIN itself, so the folder's name may hold any character.
  export LD_LIBRARY_PATH='$ORIGIN/../lib'"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  error=$("$program" --version 2>&1 </dev/null) || {
    error=$(printf '%s\n' "${error#"$program: "}" | head -n 1)
    case $error in
      *GLIBC_*) fail "its $(getconf GNU_LIBC_VERSION) is too old for this build: use the archive that ci/package makes" ;;
      *libibverbs.so* | *librdmacm.so*) fail "$error: install or update rdma-core's libibverbs and librdmacm there" ;;
      *) fail "the program does not start there (${error:-no message}): use the archive that ci/package makes" ;;
    esac
  }
  say "wants $1;"
  shift
  exec "$program" "$@"
}
)sh";

}  // namespace rdmabench
