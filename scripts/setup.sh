# Sourced by the scripts beside it: installs what is missing, and says so.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

say() { echo "warp: $*" >&2; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# system_package APT BREW DNF PACMAN APK
system_package() {
  say "installing $1 from the system's packages"
  if command -v apt-get >/dev/null; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1" >/dev/null
  elif command -v brew >/dev/null; then brew install "$2"
  elif command -v dnf >/dev/null; then as_root dnf install -y -q "$3"
  elif command -v pacman >/dev/null; then as_root pacman -S --noconfirm "$4"
  elif command -v apk >/dev/null; then as_root apk add "$5"
  else
    say "no known package manager: install $1 yourself, then run this again"
    exit 1
  fi >&2
}

# need_program NAME, for one whose package has that name everywhere.
need_program() {
  command -v "$1" >/dev/null || system_package "$1" "$1" "$1" "$1" "$1"
}

need_redis() {
  command -v redis-server >/dev/null || command -v valkey-server >/dev/null ||
    system_package redis-server redis valkey valkey redis
}

# Runs work without it, unconfined, so a failure here stops nothing. It is tried only once.
need_bubblewrap() {
  [ "$(uname)" = Linux ] && ! command -v bwrap >/dev/null || return 0
  [ ! -e "$venv/.no-bubblewrap" ] || return 0
  (system_package bubblewrap bubblewrap bubblewrap bubblewrap bubblewrap) && return
  say "bubblewrap could not be installed, so agents will not be confined"
  mkdir -p "$venv" && touch "$venv/.no-bubblewrap"
}

need_chromium() {
  command -v chromium >/dev/null || command -v chromium-browser >/dev/null ||
    command -v google-chrome >/dev/null ||
    system_package chromium chromium chromium chromium chromium
}

find_python() {
  for python in python3 python3.13 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then return; fi
  done
  say "Python 3.11 or later is needed, and none is on PATH"
  exit 1
}

# make_venv FOLDER
make_venv() {
  [ -x "$1/bin/pip" ] && return
  find_python
  "$python" -c 'import ensurepip' 2>/dev/null ||
    system_package python3-venv python python3 python py3-pip
  say "making a virtual environment in $1"
  "$python" -m venv "$1"
}

requirements() { { echo "$root"; cat "$root/pyproject.toml" "$root/constraints.txt"; } | cksum; }

# pip_install FOLDER ARGUMENT...
pip_install() {
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2
}

# need_package [EXTRA]: installs again only when the requirements or the checkout's place change.
need_package() {
  local extra=${1:-} stamp
  stamp=$venv/.installed-${extra:-base}
  [ "$(cat "$stamp" 2>/dev/null)" = "$(requirements)" ] && return
  make_venv "$venv"
  say "installing warp${extra:+ and its $extra extra} into $venv"
  pip_install "$venv" --constraint "$root/constraints.txt" --editable "$root${extra:+[$extra]}"
  requirements >"$stamp"
}

# A second environment, in which each dependency of warp is at its floor. The test tools are not.
need_lowest() {
  lowest=$venv-lowest
  [ "$(cat "$lowest/.installed" 2>/dev/null)" = "$(requirements)" ] && return
  make_venv "$lowest"
  say "installing warp and its oldest dependencies into $lowest"
  sed -n '/^dependencies = /,/^all = /p' "$root/pyproject.toml" |
    grep -o '"[^"]*>=[0-9.]*' | sed 's/"//; s/>=/==/' >"$lowest/floors.txt"
  pip_install "$lowest" --constraint "$lowest/floors.txt" --editable "$root[dev]"
  requirements >"$lowest/.installed"
}
