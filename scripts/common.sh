# shellcheck shell=bash
# What the scripts share. Their own messages go to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
build=$root/build
venv=${KGEN_VENV:-$root/.venv}

say() { echo "kgen: $*" >&2; }

# Exit status 3 means that the machine lacks something.
lack() {
  say "$@"
  exit 3
}

apt_get() {
  local as_root=()
  [ "$EUID" = 0 ] || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

# Installs those of the Debian packages that are absent.
need_packages() {
  command -v apt-get >/dev/null ||
    lack "these scripts need Debian or Ubuntu; docs/development.md shows how to build without them"
  local package absent=()
  for package; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      absent+=("$package")
  done
  [ ${#absent[@]} -gt 0 ] || return 0

  say "installing ${absent[*]}"
  apt_get update || say "apt-get update failed; trying the package lists as they are"
  for package in "${absent[@]}"; do
    apt-cache show "$package" >/dev/null 2>&1 ||
      lack "apt does not offer $package; for LLVM 22, add its repository as https://apt.llvm.org shows"
  done
  apt_get install -y --no-install-recommends "${absent[@]}" ||
    lack "cannot install packages; as root, run: apt-get install ${absent[*]}"
}

# Makes the Python environment of the tests and linters.
need_venv() {
  local wanted=$root/test/requirements.txt
  cmp -s "$wanted" "$venv/requirements.txt" && return
  need_packages python3-venv
  say "installing $(grep -v '^#' "$wanted" | paste -sd ' ') in $venv"
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv" || lack "cannot create $venv"
  "$venv/bin/pip" install --quiet -r "$wanted" >&2 || lack "cannot install the Python packages"
  cp "$wanted" "$venv/requirements.txt"
}

failed_steps=()

# Runs a named command. After a failure the script goes on, until `finish`.
step() {
  local name=$1
  shift
  echo "== $name"
  "$@" || failed_steps+=("$name")
}

finish() {
  [ ${#failed_steps[@]} -gt 0 ] || exit 0
  printf 'FAILED: %s\n' "${failed_steps[@]}" >&2
  exit 1
}
