//! Files: views, pointers and the nonblocking forms.

use std::io::SeekFrom;
use std::path::PathBuf;

use mpir::ErrorClass::{FileExists, NoSuchFile, ReadOnly};
use mpir::{At, Comm, File, Layout, Max};

use crate::{assert_fails, everywhere};

/// A path that all ranks agree on, whose file the first removes.
struct Scratch(PathBuf, &'static Comm);

impl Scratch {
    fn new(world: &'static Comm) -> mpir::Result<Self> {
        let name = format!("file-{}", world.combine(std::process::id(), Max)?);
        Ok(Self(
            PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name),
            world,
        ))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.1.barrier().is_ok() && self.1.rank() == 0 {
            std::fs::remove_file(&self.0).unwrap();
        }
    }
}

everywhere!(ranks_write_their_columns, 3, |world| {
    const ROWS: usize = 5000;
    let (path, rank) = (Scratch::new(world)?, world.rank());
    assert_fails(File::open(world, &path.0), NoSuchFile, "file-");
    let file = File::options().create_new().hint("cb_buffer_size", 65536);
    let file = file.open(world, &path.0)?;
    file.set_view(
        16,
        &Layout::<u64>::subarray([ROWS, 3], [0..ROWS, rank..rank + 1])?,
    )?;
    let column: Vec<_> = (0..ROWS).map(|row| (3 * row + rank) as u64).collect();
    file.write_collective(&column[..10], At::Pointer)?;
    file.scope(|start| start.write_collective(&column[10..], At::Pointer).map(drop))?;
    file.sync()?;
    let (read, count) = file.start().read_collective(vec![0; ROWS + 5], 0)?.wait()?;
    assert_eq!((&read[..ROWS], count), (&column[..], ROWS));
    assert_eq!(file.seek(SeekFrom::End(-1))?, ROWS - 1);
    file.close()?;

    assert_fails(
        File::options().create_new().open(world, &path.0),
        FileExists,
        "file-",
    );
    let (file, mut all) = (File::open(world, &path.0)?, vec![0_u64; 3 * ROWS]);
    assert_eq!(file.read(&mut all, 16)?, 3 * ROWS);
    assert!(all.into_iter().eq(0..3 * ROWS as u64));
    assert_fails(file.write(&0, 0), ReadOnly, "RDONLY");
    world.barrier()?;
    assert_eq!(File::create(world, &path.0)?.size()?, 0);
});

everywhere!(the_shared_pointer_outlasts_a_drop, 3, |world| {
    let path = Scratch::new(world)?;
    let file = File::create(world, &path.0)?;
    file.write_collective(&(world.rank() as u8), At::SharedPointer)?;
    let kept = (world.rank() > 0).then_some(file);
    world.barrier()?;
    if let Some(file) = kept {
        file.start().write(vec![9_u8], At::SharedPointer)?.wait()?;
    }
    world.barrier()?;
    assert_eq!(std::fs::read(&path.0)?, [0, 1, 2, 9, 9]);
});
