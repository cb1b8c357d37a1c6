#!/bin/sh
# Stands in for ssh: runs a command on this machine, under the name of the host that it is for.
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec unshare --uts sh -c "hostname $host && $*"
