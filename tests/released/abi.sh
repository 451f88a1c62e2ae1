#!/usr/bin/env bash
# abi.sh LIBRARY [--accept]: fails if a program built against the baseline could break. --accept then makes this
# library the baseline.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if ! command -v abidiff >/dev/null; then
  echo "SKIPPED: abigail-tools is not installed"
  exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The library's own debugging information is mostly private C++. So this describes a view of it in C: for each function that
# it exports, a pointer of the type that its header gives.
{
  echo '#include "hwtap.h"'
  nm -D --defined-only "$1" | sed -n '/hwtap_private_/d; s/.* T \(.*\)@@\(.*\)/__typeof__(\1)* \1_\2;/p'
} >"$work/view.c"
cd "$work"

# A struct that begins with its size may grow at its end. These are the last members that the baseline has.
declare -A last=([description]=divisor [hardware]=devices [totals]=findings [figures]=estimate)

# describe [CHANGE TO THE HEADER]
describe() {
  cp -r "$here"/../../consumers/api/hwtap/* .
  sed -i "${1:-}" hwtap.h
  for name in "${!last[@]}"; do
    sed -i "/^typedef struct hwtap_$name {/,/^}/{ / ${last[$name]};/,/^}/{ / ${last[$name]};\|^}/!d } }" ./*.h
  done
  cc -g -shared -fPIC -o view.so view.c
  abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs --type-id-style hash view.so >now.abi
}
compare() { abidiff --no-added-syms "$here/libhwtap.abi" now.abi; }

describe
[[ ! -e $here/libhwtap.abi ]] || compare
[[ ${2:-} != --accept ]] || cp now.abi "$here/libhwtap.abi"

# The comparison must tell a break from growth.
for change in 's/int64_t time_ns; /int32_t time_ns;/' 's/double scale;/float scale;/' 's/const char\* unit;/& int added;/' \
  's/} hwtap_value;/int added; &/' 's/size_t capacity,$/uint32_t capacity,/'; do
  describe "$change"
  if compare >/dev/null; then
    echo "This change to hwtap.h went unnoticed: $change"
    exit 1
  fi
done
describe 's/} hwtap_description;/double added;\n&/'
compare
