#!/bin/sh
# The main job, with whatever hwtap is on PATH and PKG_CONFIG_PATH. read.c is in the working directory.
# --no-charts is for a build without dygraphs.
set -eux

# shellcheck disable=SC2046
${CC:-cc} read.c $(pkg-config --cflags --libs hwtap) -o read
hwtap run --json run.json -- ./read >switches
test "$(grep -c '^[1-9][0-9]* context switches$' switches)" -ge 1
grep -q '"exit_status":0' run.json
if grep -q 'No samples could be taken' run.json; then exit 1; fi
hwtap get memory.MemTotal --json | grep -q "\"value\":$(($(sed -n 's/^MemTotal: *\([0-9]*\) kB/\1/p' /proc/meminfo) * 1024)),"
hwtap record -f -o run.hwtap -- true
hwtap report run.hwtap
grep -q '<h2>Charts' report.html
[ "${1-}" = --no-charts ] || grep -q '<div id="charts">' report.html
