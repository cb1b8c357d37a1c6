//! A program that launches its own ranks, unless `mpiexec` has.

fn main() {
    mpir_local::run(3, |world| {
        println!("Hello from rank {} of {}", world.rank(), world.size());
        Ok(())
    });
}
