#!/bin/sh
# Runs a command in a network namespace that has one address besides loopback, without which
# Open MPI's daemons do not reach each other. Packets to it still go through loopback.
export PATH="$PATH:/usr/sbin"
exec unshare --net sh -ec '
    ip link set lo up
    ip link add eth0 up type veth peer name peer0
    ip link set peer0 up
    ip address add 10.9.0.1/24 dev eth0
    exec "$@"' sh "$@"
