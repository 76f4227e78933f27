#!/bin/bash
# usage: netlab_test.sh NETLAB HETCCL incast|rails
# Behind real, shaped queues. It counts packets and bytes, never time.
set -euo pipefail
netlab=$1 hetccl=$2
export HETCCL_TIMEOUT=60
log=$(mktemp)
trap 'rm -f "$log"' EXIT

lab() {
  "$netlab" --each "$@" >"$log" 2>&1 || {
    local status=$?
    cat "$log" >&2
    exit $status
  }
}

# Pacing must lose far fewer packets than the same gather without it.
incast() {
  local drops=()
  for pacing in on off; do
    HOSTS=5 MBIT=20 QUEUE=32k HETCCL_PACING=$pacing lab "$hetccl" bench gather -b 10M -e 10M -n 1 -w 0 -c 0
    drops+=("$(awk '/switch drops/ {print $3}' "$log")")
  done
  echo "drops with and without pacing: ${drops[*]}"
  ((3 * drops[0] < 2 * drops[1]))
}

# Both NICs have the same nominal speed, so each must carry half.
rails() {
  # shellcheck disable=SC2016
  HOSTS=2 MBIT=200,200 QUEUE=1m lab bash -c '"$@" && echo sent $(cat /sys/class/net/eth[01]/statistics/tx_bytes)' - \
    "$hetccl" bench sendrecv -b 4M -e 4M -n 2 -w 0
  grep '^sent' "$log"
  awk '/^sent/ && $2 > 4e6 && $2 < 1.1 * $3 && $3 < 1.1 * $2 {n++} END {exit n != 2}' "$log"
}

"$3"
