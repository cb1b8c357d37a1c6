//! Build systems find a moved tree with nothing but its `bin` on the `PATH`.

use std::process::Command;
use std::time::Duration;

use mpir_tests::{Run, in_workspace, tree};

/// Runs `script` beside a copy of the tree, and then each of the programs that it makes in `build`.
fn assert_builds(script: &str, programs: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "mkdir tree; cp -a \"$TREE\"/* tree; export PATH=$PWD/tree/bin:$PATH; {{ {script}; }} >&2
        for program in {}; do ldd build/$program | grep -q \"libmpi.so.12 => $PWD/tree/\"
        mpiexec -n 2 build/$program; done",
        programs.join(" ")
    );
    Command::new("bash")
        .args(["-e", "-c", &script])
        .env("TREE", tree().root())
        .env("EXAMPLES", in_workspace("examples"))
        .env_remove("LD_LIBRARY_PATH")
        .current_dir(&folder)
        .start()
        .finish_within(Duration::from_secs(300))
        .assert_success()
        .assert_lines(["Rank 0 received 1", "Rank 1 received 0"].repeat(programs.len()));
}

const RINGS: &[&str] = &["ring_c", "ring_cxx", "ring_fortran"];

#[test]
fn cmake_finds_all_three_languages() {
    let script = "cmake -G Ninja -S \"$EXAMPLES/project\" -B build; cmake --build build";
    assert_builds(script, RINGS);
}

#[test]
fn meson_finds_all_three_languages() {
    assert_builds(
        "meson setup build \"$EXAMPLES/project\"; ninja -C build",
        RINGS,
    );
}

#[test]
fn pkg_config_and_the_wrapper_as_cc_serve_a_plain_build() {
    let script = r#"mkdir build; cd build; cp "$EXAMPLES"/{c/ring.c,fortran/ring.f90} .
        export PKG_CONFIG_PATH=${PWD%/*}/tree/lib/pkgconfig
        cc ring.c -o c $(pkg-config --cflags --libs mpi)
        gfortran ring.f90 -o fortran $(pkg-config --cflags --libs mpi-fort)
        CC=mpicc make ring; cd .."#;
    assert_builds(script, &["c", "fortran", "ring"]);
}
