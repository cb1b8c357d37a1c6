//! The compiler wrappers.

use mpir_tests::{in_workspace, tree};

use super::shell;

#[test]
fn a_moved_tree_builds_programs_that_find_its_library() {
    let (tree, source) = (tree(), in_workspace("examples/c/ring.c"));
    shell(&format!(
        "set -e; mkdir -p 'a b,c'/bin; cp -a '{0}'/bin/mpic* 'a b,c'/bin; ln -s '{0}'/{{include,lib}} 'a b,c'
        ln -s \"$PWD/a b,c/bin/mpicc\" mpicc; cp '{1}' ring.c
        ./mpicc -Werror -c ring.c; eval \"$(./mpicc -show ring.o -o ring)\"
        readelf -d ring | grep -c 'RUNPATH.*/a b,c/lib'; env -u LD_LIBRARY_PATH ./ring",
        tree.root().display(),
        source.display()
    ))
    .assert_success()
    .assert_lines(["1", "Rank 0 received 0"]);
}

#[test]
fn mpicxx_compiles_cxx() {
    shell(
        r#"printf '#include <mpi.h>\n#include <iostream>\nint main() { MPI_Init(0, 0);
        std::cout << "C++" << std::endl; return MPI_Finalize(); }' >a.cpp; mpicxx a.cpp && ./a.out"#,
    )
    .assert_lines(["C++"]);
}

#[test]
fn build_systems_get_the_answers_they_expect() {
    let root = tree().root().canonicalize().unwrap();
    let root = root.display();
    shell("mpicc -show; MPIR_CXX='ccache g++' mpicxx -show -c 'a b.cc'; mpicc -cc=clang -E -show").assert_lines([
        format!("cc -I{root}/include -L{root}/lib -Wl,-rpath,{root}/lib -Wl,--enable-new-dtags -lmpi"),
        format!("ccache g++ -I{root}/include -c \"a b.cc\""),
        format!("clang -I{root}/include -E"),
    ]);
    let version = shell("mpicc -v");
    assert!(
        version
            .assert_success()
            .stdout
            .starts_with("mpicc for mpir version 0.")
    );
    for query in ["--showme:libs", "-showme", "--cray-print-opts=cflags"] {
        shell(&format!("mpicc {query}")).assert_failure();
    }
}
