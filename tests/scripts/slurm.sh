#!/usr/bin/env bash
# slurm.sh COMMAND...
#
# Runs COMMAND on the login host of a real Slurm cluster of three nodes, n08 to n10, which differ in
# host name alone. The cluster has its own key, and namespaces whose only network is loopback.
# All of it goes when COMMAND ends.
set -euo pipefail
PATH=$PATH:/usr/sbin

if [ $$ != 1 ]; then
    as_user=()
    [ "$(id -u)" = 0 ] || as_user=(--map-current-user --keep-caps)
    exec unshare "${as_user[@]}" --net --uts --ipc --mount-proc --pid --kill-child "$0" "$@"
fi

ip link set lo up
# The resolver gives no IPv4 address to a host that has none but 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname login
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/munge
echo '127.0.0.1 localhost login n08 n09 n10' >/run/hosts
mount --bind /run/hosts /etc/hosts

mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed

export SLURM_CONF=/run/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=login
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool-%n
SlurmdPidFile=/run/%n.pid
SlurmctldLogFile=/run/controller.log
SlurmdLogFile=/run/%n.log
TmpFS=/run/spool-%n
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MessageTimeout=60
NodeName=n[08-10] Port=[7008-7010] CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
slurmctld
for node in n08 n09 n10; do
    unshare --uts sh -c "hostname $node && exec slurmd -N $node"
done
until [ "$(sinfo --noheader --format '%D %t' 2>/dev/null)" = '3 idle' ]; do
    [ $SECONDS -lt 45 ] || { tail /run/*.log >&2 && exit 1; }
    sleep 0.05
done

# Not by exec: the first process of a namespace cannot be killed from inside it.
"$@"
