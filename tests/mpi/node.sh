#!/bin/sh
# In place of ssh: node.sh HOST COMMAND... runs the command on a node of its own, with its own name and /dev/shm,
# and with $NODES/HOST as $NODES/root.
set -e
if [ -z "${ON_NODE:-}" ]; then
  ON_NODE=1 exec unshare --uts --mount "$0" "$@"
fi
hostname "$1"
mount -t tmpfs tmpfs /dev/shm
mount --bind "$NODES/$1" "$NODES/root"
shift
exec sh -c "$*"
