#!/usr/bin/env bash
# Run inside a new network namespace: makes a second one, and trains on both under torchrun. With
# a sixth argument, they start without it, and the first knows rank 0's machine by that address.
set -euo pipefail
python=$1 trainer=$2 folders=("$3" "$4") override=$5 masters=("${6:-}" 192.0.2.1)

unshare --net sleep 600 &
holder=$!
trap 'kill $holder' EXIT
while [[ $(readlink "/proc/$holder/ns/net") == $(readlink /proc/$$/ns/net) ]]; do sleep 0.01; done
ip link add node0 type veth peer name node1 netns "$holder"

node() {
  local on_node=(env)
  (($1 == 0)) || on_node=(nsenter --target "$holder" --net)
  "${on_node[@]}" sh -c "ip link set lo up && ip link set node$1 up &&
    ip address add 192.0.2.$(($1 + 1))/24 dev node$1"
  local launcher=("$python" -m torch.distributed.run --no-python --nnodes=2 --node-rank="$1"
    --master-addr=192.0.2.1)
  [[ -z ${masters[0]} ]] || launcher=(env RANK="$1" WORLD_SIZE=2 MASTER_ADDR="${masters[$1]}")
  "${on_node[@]}" "${launcher[@]}" "$trainer" --folder "${folders[$1]}" dist_timeout=60 "$override"
}

node 1 &
second=$!
node 0
wait "$second"
