#!/usr/bin/env bash
# Runs in a guest that has booted systemd with the package installed.
set -Eeuo pipefail
trap 'echo "FAILED: $BASH_COMMAND"; journalctl --no-pager -n 40 -u hwtapd' ERR

user() { setpriv --reuid=1000 --regid=1000 --clear-groups "$@"; }
property() { systemctl show --value -p "$1" hwtapd; }
eventually() {
  for _ in $(seq 600); do
    "$@" && return
    sleep 0.2
  done
  return 1
}
is_live() { user hwtap get --segment /run/hwtap/segment --json "${1:-cpu.ctxt}" 2>/dev/null | grep -q '"status":"ok"'; }
replaced() { [[ $(property ActiveState) == active && $(property MainPID) != "$1" ]]; }

echo "It is enabled, and ready when systemd says so. Any user reads it."
[[ $(property ActiveState) == active && -f /run/hwtap/segment ]]
eventually is_live
user /job/read | grep -q 'context switches'
[[ ! -e /dev/shm/hwtap.1000 ]]

echo "It takes any user's requests."
is_hastened() { user hwtap --segment /run/hwtap/segment --period 50ms doctor | grep -q ' 1000  *50.0 ms '; }
eventually is_hastened

echo "Its hardening costs it no metric."
names() { hwtap list --json "$@" | grep -o '"name":"[^"]*"' | sort -u; }
diff <(names --segment /run/hwtap/segment) <(names --config /etc/hwtap/hwtap.toml | grep -v '"cgroup\.')
systemd-analyze --no-pager security --threshold=40 hwtapd | tail -n 1

echo "A reload with a bad configuration leaves it running."
pid=$(property MainPID)
cp /etc/hwtap/hwtap.toml /job/sound.toml
echo 'perod = "1s"' >>/etc/hwtap/hwtap.toml
if systemctl reload hwtapd; then false; fi
[[ $(property MainPID) == "$pid" ]]
eventually is_live

echo "A reload with a sound one takes effect."
cp /job/sound.toml /etc/hwtap/hwtap.toml
printf '[[file]]\nname = "entropy"\npath = "/proc/sys/kernel/random/entropy_avail"\n' >>/etc/hwtap/hwtap.toml
systemctl reload hwtapd
eventually is_live file.entropy

echo "The watchdog is fed, and replaces an engine that has stopped."
pid=$(property MainPID)
fed=$(property WatchdogTimestampMonotonic)
fed_again() { [[ $(property WatchdogTimestampMonotonic) != "$fed" ]]; }
eventually fed_again
kill -STOP "$pid"
eventually replaced "$pid"
eventually is_live

echo "It can create device files, as NVML does, and counts SMIs at Debian's perf_event_paranoid."
(($(cat /proc/sys/kernel/perf_event_paranoid) >= 3))
# QEMU has no count of SMIs. The kernel's count of a CPU's context switches takes the same privilege.
mkdir -p /job/units/msr/events /run/systemd/system/hwtapd.service.d
echo 1 >/job/units/msr/type
echo event=0x03 >/job/units/msr/events/smi
cat >/run/systemd/system/hwtapd.service.d/checks.conf <<'END'
[Service]
BindReadOnlyPaths=/job/units:/sys/bus/event_source/devices
ExecStartPre=/bin/sh -c 'rm -f /dev/nvidia-check && mknod -m 666 /dev/nvidia-check c 195 254'
END
printf '[source.smi]\npublic = true\n' >>/etc/hwtap/hwtap.toml
systemctl daemon-reload
systemctl restart hwtapd
eventually is_live smi.count
[[ -c /dev/nvidia-check ]]

echo "Each of its threads keeps only CAP_CHOWN, CAP_MKNOD, CAP_PERFMON and CAP_BPF."
# A worker thread may end before its file is read.
permitted() { { cat /proc/"$(property MainPID)"/task/*/status 2>/dev/null || true; } | grep '^CapPrm' | sort -u; }
[[ $(permitted) == $'CapPrm:\t000000c008000001' ]]

echo "Purging stops it."
dpkg --purge hwtap
[[ ! -e /run/hwtap/segment && ! -e /etc/hwtap && ! -L /etc/systemd/system/multi-user.target.wants/hwtapd.service ]]
echo "all checks passed"
