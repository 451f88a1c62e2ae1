#!/usr/bin/env bash
# Checks ring.pml with the barriers that shm/ring.hpp has, and then without each in turn, which must fail.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if ! command -v spin >/dev/null; then
  echo "SKIPPED: spin is not installed"
  exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

declare -A barriers=(
  [WRITER_FENCE]='2 \* sample - 1, relaxed); std::atomic_thread_fence(std::memory_order_release);'
  [GUARD_RELEASE]='slot\[kGuardWord\].store(2 \* sample, std::memory_order_release);'
  [HEAD_RELEASE]='head_->store(sample, std::memory_order_release);'
  [HEAD_ACQUIRE]='return head_->load(std::memory_order_acquire);'
  [GUARD_ACQUIRE]='before = slot\[kGuardWord\].load(std::memory_order_acquire); copy('
  [READER_FENCE]='); std::atomic_thread_fence(std::memory_order_acquire); const std::uint64_t after ='
)
code_of() { sed 's|//.*||' "$here/../../$1" | tr -s ' \n' ' '; }
code=$(code_of shm/ring.hpp)

inline='(head, __ATOMIC_ACQUIRE);.* __atomic_thread_fence(__ATOMIC_ACQUIRE); const uint64_t guard = '
if ! code_of consumers/api/hwtap/detail/quick_read.h | grep -q -- "$inline"; then
  echo "quick_read.h lacks one of the reader's barriers."
  exit 1
fi

# verify [BARRIER TO LEAVE OUT [OPTION]]
verify() {
  local options=("${@:2}") name
  for name in "${!barriers[@]}"; do
    if [[ $name != "${1:-}" ]] && grep -q -- "${barriers[$name]}" <<<"$code"; then
      options+=("-D$name=1")
    else
      options+=("-D$name=0")
    fi
  done
  spin "${options[@]}" -a "$here/ring.pml" >/dev/null
  cc -w -DSAFETY -DBFS -o pan pan.c
  ./pan
}

for result in "$(verify)" "$(verify GUARD_ACQUIRE -DFROM_HEAD)"; do
  if [[ $result != *'errors: 0'* || $result == *'not completed'* ]]; then
    echo "The ring is not safe with the barriers that were found in its source:"$'\n'"$result"
    exit 1
  fi
  echo "as written: no error in $(awk '/states, stored/ { print $1 }' <<<"$result") states"
done
for barrier in "${!barriers[@]}"; do
  if [[ $(verify "$barrier") != *'assertion violated'* ]]; then
    echo "The model finds nothing wrong without $barrier."
    exit 1
  fi
  echo "without $barrier: an assertion fails"
done
