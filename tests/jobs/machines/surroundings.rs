//! Surroundings in which a job works as anywhere else, and says nothing.

use std::process::Command;

use mpir_tests::{Device, Run, c_program, job, on_every_device};

use super::{assert_passed_silently, confined};

const RANKS: usize = 3;

fn workout(device: Device) -> Command {
    let mut job = job(device, RANKS);
    job.arg(c_program("workout"));
    job
}

fn works_after(setup: &str, device: Device) {
    assert_passed_silently(&confined(&[], setup, &workout(device)).run(), RANKS);
}

on_every_device!(dev_shm_may_be_tiny_or_missing, |device| {
    works_after("mount -t tmpfs -o size=1m tmpfs /dev/shm", device);
    // The old /dev stays within reach of an open descriptor.
    let only_null = "exec 3</dev/null; mount -t tmpfs tmpfs /dev; touch /dev/null
        mount --no-canonicalize --bind /proc/self/fd/3 /dev/null; [ ! -e /dev/shm ]";
    works_after(only_null, device);
});

on_every_device!(tmpdir_may_be_read_only_or_very_long, |device| {
    let folder = tempfile::tempdir().unwrap();
    let long = folder.path().join(vec!["x".repeat(200); 15].join("/"));
    std::fs::create_dir_all(&long).unwrap();
    let mut job = workout(device);
    assert_passed_silently(&job.env("TMPDIR", long).run(), RANKS);
    job.env("TMPDIR", folder.path());
    let read_only = "mount -t tmpfs -o ro tmpfs $TMPDIR; cd $TMPDIR; export HOME=$TMPDIR";
    assert_passed_silently(&confined(&[], read_only, &job).run(), RANKS);
});

#[test]
fn loopback_may_be_down() {
    let mut job = workout(Device::Shm);
    job.env("MPIR_DEVICE", "auto");
    let is_down = "ip link show lo | grep -q 'state DOWN'";
    assert_passed_silently(&confined(&["--net"], is_down, &job).run(), RANKS);
}

on_every_device!(reading_other_processes_may_be_refused, |device| {
    let reading = [
        libc::SYS_process_vm_readv,
        libc::SYS_process_vm_writev,
        libc::SYS_ptrace,
        libc::SYS_pidfd_getfd,
    ];
    for (when, more) in [("after", None), ("before", Some(libc::SYS_membarrier))] {
        let mut job = job(device, RANKS);
        job.arg(c_program("refused_calls")).arg(when);
        job.arg(libc::EPERM.to_string());
        job.args(reading.into_iter().chain(more).map(|it| it.to_string()));
        assert_passed_silently(&job.run(), RANKS);
    }
});

on_every_device!(each_rank_may_have_its_own_pid_namespace, |device| {
    let mut job = job(device, RANKS);
    job.args(["unshare", "--map-root-user", "--pid", "--fork", "--ipc"]);
    job.arg("--mount-proc").arg(c_program("workout"));
    assert_passed_silently(&job.run(), RANKS);
});

/// A rank that spun would keep the CPU from the one that it waits for.
#[test]
fn a_cpu_mask_or_a_quota_counts_as_fewer_cpus() {
    let mask = "taskset -pc $(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status) $$ >&-";
    // Where the kernel would show a quota, with either version of its cgroups.
    let quota = "mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu
        touch cgroup.controllers; echo 100000 100000 >cpu.max
        echo 100000 | tee cpu/cpu.cfs_quota_us >cpu/cpu.cfs_period_us";
    for (setup, binding) in [(mask, "none"), (quota, "none"), (quota, "hwthread")] {
        let mut job = job(Device::Shm, 2);
        job.args(["-bind-to", binding]).arg(c_program("workout"));
        assert_passed_silently(&confined(&["--cgroup"], setup, &job).run(), 2);
        confined(&["--cgroup"], setup, job.env("MPIR_LOG", "info"))
            .run()
            .assert_stderr_has("ranks_on_host=2 cpus=1");
    }
}

#[test]
fn twenty_jobs_run_at_once() {
    let devices = [Device::Shm, Device::Tcp, Device::Mixed].into_iter();
    let jobs = devices.cycle().take(20).map(workout);
    let running: Vec<_> = jobs.map(|mut job| job.start()).collect();
    for job in running {
        assert_passed_silently(&job.finish(), RANKS);
    }
}
