#!/bin/bash
# usage: lab/softroce collectives_test.sh HETCCL
# Whole jobs over RDMA alone. Every rank is a host of its own, at one end of both wires or at the other.
set -euo pipefail
hetccl=$1
export HETCCL_TRANSPORT=verbs HETCCL_BUFFER_SIZE=8M HETCCL_TIMEOUT=200 HETCCL_HEARTBEAT=200
# shellcheck disable=SC2016
placed='ends=(a b); HETCCL_HOSTID=host$RANK HETCCL_IB_DEVICES="rxe_${ends[RANK % 2]}*" exec "$@"'

fail() {
  echo "FAILED: $*"
  exit 1
}

counter() { cat "/sys/class/infiniband/rxe_$1/ports/1/hw_counters/$2"; }

bench() { # DEVICES ARGUMENT...
  local devices=$1
  shift
  echo "${SECONDS}s: $* on $devices"
  "$hetccl" run --no-bind --devices "$devices" -- bash -c "$placed" - "$hetccl" bench -n 1 -w 0 "$@" >/run/output 2>&1 ||
    fail "$(cat /run/output)"
}

for collective in allreduce reduce reducescatter reducescatterv broadcast allgather allgatherv gather scatter alltoall \
  alltoallv barrier sendrecv; do
  bench host,opencl,host $collective -b 48 -e 2M -f 32
done
bench host,host,host allreduce --register -b 48 -e 2M -f 32
for end in a0 a1 b0 b1; do
  (($(counter $end sent_pkts) > 1000)) || fail "rxe_$end carried almost nothing"
done

lose 0.5
bench host,host,host allreduce -b 1M -e 1M
bench host,host,host alltoall -b 1M -e 1M
lose 0
(($(counter a0 out_of_seq_request) + $(counter b0 out_of_seq_request) > 0)) || fail "no packet was lost"

echo "${SECONDS}s: a peer is killed in the middle of a transfer"
export WORLD_SIZE=2 HETCCL_ROOT=127.0.0.1:29500
endless=(bash -c "$placed" - "$hetccl" bench sendrecv -b 4M -e 4M -n 100000)
before=$(counter b0 sent_pkts)
RANK=0 "${endless[@]}" >/run/output 2>&1 &
survivor=$!
RANK=1 "${endless[@]}" >/dev/null 2>&1 &
victim=$!
while (($(counter b0 sent_pkts) < before + 2000)); do
  kill -0 $victim || fail "the transfer did not start: $(cat /run/output)"
  sleep 0.1
done
kill -9 $victim
wait $survivor && fail "the survivor reported success"
grep -q "rank 1 (host1" /run/output || fail "the error does not name the peer: $(cat /run/output)"

for end in a0 a1 b0 b1; do
  (($(counter $end send_rnr_err) + $(counter $end rcvd_rnr_err) == 0)) || fail "a receiver was not ready on rxe_$end"
done
echo "${SECONDS}s: passed"
