#!/usr/bin/env bash
# abi.sh LIBRARY [--accept]: fails if a program built against the baseline could break. --accept then makes this
# library the baseline.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if ! command -v abidiff >/dev/null; then
  echo "SKIPPED: abigail-tools is not installed"
  exit 77
fi
now=$(mktemp)
trap 'rm -f "$now" "$now.changed"' EXIT
abidw --headers-dir "$here/../../consumers/api/hwtap" --drop-private-types --drop-undefined-syms --no-architecture \
  --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs --type-id-style hash "$1" |
  sed -E "s| path='[^']*/| path='|" >"$now"
compare() { abidiff --no-added-syms --suppressions "$here/abi.suppressions" "$here/libhwtap.abi" "$1"; }

compare "$now"
# The comparison must be able to fail.
sed "s/name='time_ns' type-id='[0-9a-f]*'/name='time_ns' type-id='$(sed -n "s/.*type-decl name='double'.* id='\(.*\)'.*/\1/p" "$now" | head -n 1)'/" "$now" >"$now.changed"
if compare "$now.changed" >/dev/null; then
  echo "A change to hwtap_value went unnoticed. Has the library lost its debugging information?"
  exit 1
fi
[[ ${2:-} != --accept ]] || cp "$now" "$here/libhwtap.abi"
