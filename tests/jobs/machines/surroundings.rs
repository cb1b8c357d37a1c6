//! Surroundings in which a job works as anywhere else, and says nothing.

use std::process::Command;
use std::time::Duration;

use mpir_tests::{Device, Run, c_program, job, on_every_device, tree};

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

/// In a user namespace even root is held to the limit on descriptors in flight.
#[test]
fn two_hundred_and_fifty_six_ranks_fit_a_soft_limit_of_1024_descriptors() {
    for device in [Device::Shm, Device::Tcp] {
        let mut job = job(device, 256);
        job.arg(c_program("crowd"));
        let running = confined(&["--net"], "ip link set lo up; ulimit -Sn 1024", &job).start();
        assert_passed_silently(&running.finish_within(Duration::from_secs(300)), 256);
    }
}

on_every_device!(a_rank_may_start_a_program_or_a_job, |device| {
    let (mpiexec, workout) = (tree().path("bin/mpiexec"), c_program("workout"));
    let mut job = job(device, 2);
    job.env("MPIEXEC", mpiexec).env("WORKOUT", workout);
    job.arg(c_program("starts_another"));
    let outcome = job.arg(r#""$WORKOUT" && "$MPIEXEC" -n 3 "$WORKOUT""#).run();
    assert_passed_silently(&outcome, 2);
    outcome.assert_lines([1, 1, 2, 3, 3].map(|ranks| format!("passed on {ranks} ranks")));
});

on_every_device!(a_wrapper_may_close_every_descriptor, |device| {
    let script = r#"for n in $(seq 3 99); do eval "exec $n>&-"; done; "$0"; exit $?"#;
    let mut job = job(device, RANKS);
    job.args(["bash", "-c", script]).arg(c_program("workout"));
    assert_passed_silently(&job.run(), RANKS);
});

#[test]
fn init_fails_under_a_launcher_that_we_cannot_talk_to() {
    let mut rank = Command::new(c_program("workout"));
    let outcome = rank.env("OMPI_COMM_WORLD_SIZE", "2").run();
    outcome.assert_failure().assert_stderr_has("MPI_Init");
    outcome.assert_stderr_has("OMPI_COMM_WORLD_SIZE");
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
