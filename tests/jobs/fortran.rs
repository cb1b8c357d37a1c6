//! The Fortran interfaces, and programs built for other MPIs' Fortran libraries.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mpir_tests::{Device, Outcome, Peer, Run, in_workspace, job, on_every_device, peer, tree};

/// A program from files in `tests/fortran`. No flag makes the compiler more permissive.
fn program(files: &[&str]) -> PathBuf {
    let sources: Vec<_> = files.iter().map(|file| source(file)).collect();
    let program = xtask::in_target("programs/fortran").join(sources[0].file_stem().unwrap());
    xtask::compile::compile(&tree(), &sources, &["-O1", "-Werror"], &program).unwrap();
    program
}

fn source(file: &str) -> PathBuf {
    in_workspace("tests/fortran").join(file)
}

/// Runs a job in a folder of its own.
fn run(mut job: Command, program: &Path) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    job.current_dir(&folder).arg(program).run()
}

on_every_device!(sections, |device| {
    run(job(device, 3), &program(&["sections.f90"])).assert_passed(3);
});

#[test]
fn the_header_and_the_modules_work() {
    for files in [
        &["header.f"][..],
        &["callbacks.f90"],
        &["with_c.f90", "with_c.c"],
    ] {
        run(job(Device::Shm, 2), &program(files)).assert_passed(2);
    }
}

#[test]
fn a_profile_counts_only_the_programs_own_calls() {
    let mut job = job(Device::Shm, 2);
    job.arg("--profile");
    let outcome = run(job, &program(&["with_c.f90", "with_c.c"]));
    outcome.assert_passed(2).assert_stderr_has("MPI_Isend");
    assert!(!outcome.stderr.contains("MPI_Type_free"), "{outcome}");
}

#[test]
fn the_example_prints_what_it_should() {
    let ring = program(&["../../examples/fortran/ring.f90"]);
    run(job(Device::Shm, 3), &ring)
        .assert_success()
        .assert_lines([
            "Rank 0 received 2",
            "Rank 1 received 0",
            "Rank 2 received 1",
        ]);
}

#[test]
fn the_header_suits_each_source_form_and_programs_that_declare_calls() {
    let folder = tempfile::tempdir().unwrap();
    let check = |declaration: &str, flags: &str| {
        let lines = ["subroutine s", "include 'mpif.h'", declaration, "end"];
        let text: String = lines.map(|line| format!("      {line}\n")).concat();
        fs::write(folder.path().join("s.f"), text).unwrap();
        let mut mpifort = tree().command("mpifort");
        mpifort.args(["-fsyntax-only", "-Wall", "-Werror", "s.f"]);
        mpifort.args(flags.split(' ')).current_dir(&folder).run()
    };
    for flags in [
        "-std=f95",
        "-ffixed-line-length-none",
        "-ffree-form -std=f2008",
    ] {
        check("", flags).assert_success();
    }
    for flags in ["-fallow-argument-mismatch", "-std=legacy"] {
        check("external MPI_SEND", flags).assert_success();
    }
}

#[test]
fn each_c_function_has_its_procedures() {
    let exported = |library: &str| -> BTreeSet<String> {
        let mut nm = Command::new("nm");
        nm.args(["-jD", "--defined-only"]).arg(tree().path(library));
        nm.run().stdout.lines().map(String::from).collect()
    };
    let (c, fortran) = (
        exported("lib/libmpi.so.12"),
        exported("lib/libmpifort.so.12"),
    );
    let only_in_c = ["_c", "_c2f", "_c2f08", "2c", "_toint", "_fromint"];
    let names = c.iter().filter(|name| {
        name.trim_start_matches('P').starts_with("MPI_")
            && name.contains(char::is_lowercase)
            && !name.contains("MPI_T_")
            && !only_in_c.iter().any(|end| name.ends_with(end))
    });
    let mut not_in_f08 = Vec::new();
    for name in names {
        let lower = name.to_lowercase();
        assert!(fortran.contains(&format!("{lower}_")), "{name}");
        let specifics = [
            format!("{lower}_f08_"),
            format!("{lower}_f08ts_"),
            format!("{name}_f08ts"),
        ];
        if !specifics.iter().any(|specific| fortran.contains(specific)) {
            not_in_f08.extend(name.strip_prefix("MPI_"));
        }
    }
    let from_mpi_1 = "Address Attr_delete Attr_get Attr_put Errhandler_create Errhandler_get \
        Errhandler_set Keyval_create Keyval_free Type_extent Type_hindexed Type_hvector Type_lb \
        Type_struct Type_ub";
    assert_eq!(not_in_f08.join(" "), from_mpi_1);
    assert!(c.is_disjoint(&fortran), "the engine is in one library");
}

/// Intel's wheel has the header and the module of MPICH's ABI, which MPICH's own wheel lacks.
fn intel_includes() -> [String; 2] {
    let intel = peer(Peer::Intel);
    ["include", "include/mpi/gfortran/11.1.0"].map(|it| format!("-I{}", intel.path(it).display()))
}

#[test]
fn constants_are_those_of_mpichs_abi() {
    let header = fs::read_to_string(peer(Peer::Intel).path("include/mpif.h")).unwrap();
    let ours = fs::read_to_string(tree().path("include/mpif.h")).unwrap();
    let name = |line: &str| {
        Some(
            line.split_once("parameter::")?
                .1
                .split_once('=')?
                .0
                .to_owned(),
        )
    };
    let mut names: Vec<_> = ours.lines().filter_map(name).collect();
    names.retain(|name| header.contains(&format!("({name}=")));
    // Intel's library is of MPI 4.1, lacks two types, and needs less room than MPICH's for a message.
    let own = ["VERSION", "LOGICAL16", "INTEGER16", "BSEND_OVERHEAD"];
    names.retain(|name| !own.iter().any(|end| name.ends_with(end)));
    assert!(names.len() > 250, "{names:?}");
    let prints = names
        .iter()
        .map(|name| format!("print *, '{name}', {name}\n"));
    let text = format!("include 'mpif.h'\n{}end\n", prints.collect::<String>());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("probe.f90"), text).unwrap();
    let ours = format!("-I{}", tree().path("include").display());
    let [ours, theirs] = [&ours, &intel_includes()[0]].map(|include| {
        let mut shell = Command::new("sh");
        shell.args(["-c", "gfortran \"$0\" probe.f90 && ./a.out", include]);
        let outcome = shell.current_dir(&folder).run();
        outcome.assert_success().stdout.clone()
    });
    let differing = ours.lines().zip(theirs.lines()).filter(|(a, b)| a != b);
    assert_eq!(differing.collect::<Vec<_>>(), []);
}

/// The programs are linked as Debian's are, against empty libraries with its names.
#[test]
fn programs_built_for_mpich_run_on_our_library() {
    let folder = tempfile::tempdir().unwrap();
    let run_here = |command: &mut Command| {
        command.current_dir(&folder).run().assert_success();
    };
    let libraries = ["libmpichfort.so.12", "libmpich.so.12"];
    for library in libraries {
        let soname = format!("-Wl,-soname,{library}");
        let ours = tree().path("lib").join(library);
        let symbols = Command::new("nm")
            .args(["-D", "--defined-only"])
            .arg(ours)
            .run();
        let stub = |line: &str| match line.split_once(" T ") {
            Some((_, name)) => format!(".text; .globl {name}; .type {name}, %function; {name}:\n"),
            None => COMMON.to_owned(),
        };
        let stubs: BTreeSet<_> = symbols.stdout.lines().map(stub).collect();
        fs::write(folder.path().join("stub.s"), String::from_iter(stubs)).unwrap();
        run_here(Command::new("cc").args(["-shared", "stub.s", &soname, "-o", library]));
    }
    for file in ["header.f", "module.f90"] {
        let mut gfortran = Command::new("gfortran");
        gfortran.args(intel_includes()).arg(source(file));
        run_here(
            gfortran
                .args(["-fallow-argument-mismatch", "-Wl,--no-as-needed"])
                .args(libraries),
        );
        let mut job = job(Device::Shm, 2);
        job.env("LD_LIBRARY_PATH", tree().path("lib"));
        run(job, &folder.path().join("a.out")).assert_passed(2);
    }
}

/// The library's common blocks, which make a program export its own.
const COMMON: &str = ".comm mpipriv1_,28; .comm mpipriv2_,24; .comm mpifcmb5_,4\n";
