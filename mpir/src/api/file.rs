//! Files that the ranks of a communicator open together.

use std::fmt;
use std::io::SeekFrom;
use std::path::Path;

use super::data::Region;
use super::life::enter;
use super::plain::Shape;
use super::turn::Turns;
use super::{
    Buffer, BufferMut, Comm, Data, DataMut, Layout, Lends, Plain, Request, Scope, Start, orphans,
    scope,
};
use crate::collective::{self, Collective};
use crate::info::Info;
use crate::io::{self, AccessMode, Datarep, Direction, Position, Whence};
use crate::request::{Request as Raw, Status as RawStatus};
use crate::{Result, comm};

/// A file that the ranks of a communicator have opened together.
///
/// Each rank sees it through a view: at first all its bytes, and after [`set_view`](Self::set_view)
/// the items that a layout picks. Positions count the view's items. The `_collective` calls are made
/// by all ranks, which pool their pieces into large accesses, and fail on all if they fail on one.
///
/// Either all ranks [`close`](Self::close) it or all drop it. Dropping waits for nobody and reports
/// no error.
///
/// ```
/// # mpir_local::run(2, |world| {
/// # let path = std::env::temp_dir().join(world.combine(std::process::id(), mpir::Max)?.to_string());
/// let file = mpir::File::create(world, &path)?;
/// let every_other = mpir::Layout::<u8>::strided(1, 1, 2)?.offset(world.rank())?;
/// file.set_view(0, &every_other)?;
/// file.write_collective([b"ace", b"bdf"][world.rank()], 0)?;
/// file.close()?;
/// assert_eq!(std::fs::read(&path)?, b"abcdef");
/// # world.barrier()?;
/// # if world.rank() == 0 { std::fs::remove_file(&path)? }
/// # Ok(()) });
/// ```
pub struct File {
    raw: io::File,
    /// Carries nothing but the news that all ranks have dropped the file.
    parting: comm::Comm,
    turns: Turns,
}

/// How to open a [`File`], as [`std::fs::OpenOptions`] is. All ranks give the same.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    is_writable: bool,
    creation: AccessMode,
    truncates: bool,
    hints: Vec<(String, String)>,
}

/// Where in a [`File`]'s view an access starts. A `usize` is an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// So many items from the start.
    Offset(usize),
    /// At this rank's own pointer, which moves past the access.
    Pointer,
    /// At the pointer that all ranks share. In a collective access the ranks go in order.
    SharedPointer,
}

impl OpenOptions {
    /// Whether it can be written as well as read.
    pub fn write(mut self, is_writable: bool) -> Self {
        self.is_writable = is_writable;
        self
    }

    /// Makes the file, for writing, if there is none.
    pub fn create(self) -> Self {
        self.with(AccessMode::CREATE).write(true)
    }

    /// Makes the file, for writing, and fails if there is one.
    pub fn create_new(self) -> Self {
        self.with(AccessMode::EXCLUSIVE).create()
    }

    /// Starts the pointers at the end, for writing.
    pub fn append(self) -> Self {
        self.with(AccessMode::APPEND).write(true)
    }

    /// Empties the file, for writing.
    pub fn truncate(mut self) -> Self {
        self.truncates = true;
        self.write(true)
    }

    /// Gives one of MPI's hints, such as `cb_buffer_size`.
    pub fn hint(mut self, key: &str, value: impl ToString) -> Self {
        self.hints.push((key.to_owned(), value.to_string()));
        self
    }

    /// Opens the file. Collective.
    pub fn open<U>(&self, comm: &Comm<U>, path: impl AsRef<Path>) -> Result<File> {
        orphans::sweep();
        let (path, mut info) = (path.as_ref(), Info::new());
        let hinted = (self.hints.iter()).try_for_each(|(key, value)| info.set(key, value));
        let mode = match self.is_writable {
            true => AccessMode::READ_WRITE | self.creation,
            false => AccessMode::READ_ONLY | self.creation,
        };
        let turn = comm.turns.take("File::open")?;
        let file = File {
            parting: comm.raw.duplicate()?,
            raw: io::File::open(&comm.raw, hinted.map(|()| (path, mode, &info)))?,
            turns: Turns::default(),
        };
        drop(turn);
        if self.truncates {
            file.set_size(0)?;
            file.seek(SeekFrom::Start(0))?;
            file.seek_shared(SeekFrom::Start(0))?;
        }
        Ok(file)
    }

    fn with(mut self, flag: AccessMode) -> Self {
        self.creation = self.creation | flag;
        self
    }
}

impl File {
    /// Opens a file for reading. Collective.
    pub fn open<U>(comm: &Comm<U>, path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(comm, path)
    }

    /// Makes a file, or empties it, for reading and writing. Collective.
    pub fn create<U>(comm: &Comm<U>, path: impl AsRef<Path>) -> Result<Self> {
        Self::options().create().truncate().open(comm, path)
    }

    /// The other ways to open one. They start out as those of [`open`](Self::open).
    pub fn options() -> OpenOptions {
        OpenOptions::default()
    }

    /// Makes this rank's view the items that `layout` picks, repeated from byte `start` on, and
    /// rewinds the pointers. The layout's items must be in rising order. Collective.
    pub fn set_view<T: Plain>(&self, start: usize, layout: &Layout<T>) -> Result<()> {
        let _turn = self.turns.take("File::set_view")?;
        let item = Shape::whole::<T>().datatype;
        (self.raw).set_view(Ok((Some(start), item, &layout.datatype, Datarep::native())))
    }

    /// Fills `data`, and gives the number of items read, which the end of the file can cut short.
    pub fn read<D: DataMut + ?Sized>(&self, data: &mut D, at: impl Into<At>) -> Result<usize> {
        let read = self.transfer(READ, data.region_mut(), at.into());
        read.map(items::<D::Item>)
    }

    /// Writes all of `data`.
    pub fn write<D: Data + ?Sized>(&self, data: &D, at: impl Into<At>) -> Result<()> {
        self.transfer(WRITE, data.region(), at.into()).map(drop)
    }

    /// As [`read`](Self::read), by all ranks together.
    pub fn read_collective<D>(&self, data: &mut D, at: impl Into<At>) -> Result<usize>
    where
        D: DataMut + ?Sized,
    {
        let read = self.transfer(READ_COLLECTIVE, data.region_mut(), at.into());
        read.map(items::<D::Item>)
    }

    /// As [`write`](Self::write), by all ranks together.
    pub fn write_collective<D: Data + ?Sized>(&self, data: &D, at: impl Into<At>) -> Result<()> {
        (self.transfer(WRITE_COLLECTIVE, data.region(), at.into())).map(drop)
    }

    /// Starts nonblocking accesses that own their buffers.
    pub fn start(&self) -> Start<'_, Self> {
        Start::owned(self)
    }

    /// Starts nonblocking accesses that borrow their buffers, as [`Comm::scope`] does.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'s> FnOnce(Start<'s, Self, &'s Scope<'env>>) -> Result<R>,
    ) -> Result<R> {
        scope::run(self, body)
    }

    /// Moves this rank's pointer, by items of the view, and gives where it is then.
    pub fn seek(&self, to: SeekFrom) -> Result<usize> {
        let (_call, (offset, whence)) = (enter("File::seek")?, from_where(to));
        self.raw.seek(offset, whence)?;
        self.raw.offset()
    }

    /// Moves the shared pointer. Collective.
    pub fn seek_shared(&self, to: SeekFrom) -> Result<()> {
        let (_turn, (offset, whence)) = (self.turns.take("File::seek_shared")?, from_where(to));
        self.raw.seek_shared(offset, Ok(whence))
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<usize> {
        let _call = enter("File::size")?;
        self.raw.size()
    }

    /// Cuts or extends it to `size` bytes. Collective.
    pub fn set_size(&self, size: usize) -> Result<()> {
        let _turn = self.turns.take("File::set_size")?;
        self.raw.set_size(Ok(size))
    }

    /// Whether accesses that overlap take effect one after another. At first they need not. Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        let _turn = self.turns.take("File::set_atomic")?;
        self.raw.set_atomic(is_atomic)
    }

    /// Returns when all that any rank has written is on the storage device. Collective.
    pub fn sync(&self) -> Result<()> {
        let _turn = self.turns.take("File::sync")?;
        self.raw.sync()
    }

    /// Closes it. Whoever opens the file afterwards sees all that was written. Collective.
    pub fn close(self) -> Result<()> {
        let _turn = self.turns.take("File::close")?;
        self.raw.close()
    }

    fn transfer(&self, kind: Kind, Region { buffer, .. }: Region<'_>, at: At) -> Result<RawStatus> {
        let (name, direction, position) = (kind.names[0], kind.direction, at.position());
        if kind.is_collective {
            let turn = self.turns.take(name)?;
            turn.call.count(buffer.packed_len());
            return self.raw.transfer_all(direction, position, Ok(buffer));
        }
        let call = enter(name)?;
        call.count(buffer.packed_len());
        self.raw.transfer(direction, position, buffer)
    }

    fn begin(&self, kind: Kind, Region { buffer, .. }: Region<'_>, at: At) -> Result<Raw> {
        let (name, direction, position) = (kind.names[1], kind.direction, at.position());
        if kind.is_collective {
            let turn = self.turns.take(name)?;
            turn.call.count(buffer.packed_len());
            return self.raw.start_transfer_all(direction, position, Ok(buffer));
        }
        let call = enter(name)?;
        call.count(buffer.packed_len());
        self.raw.start_transfer(direction, position, buffer)
    }
}

impl<'env, K: Lends<'env>> Start<'_, File, K> {
    /// Starts [`File::read`].
    pub fn read<B>(self, data: B, at: impl Into<At>) -> Result<Request<(B, usize), K>>
    where
        B: BufferMut + 'env,
    {
        self.reading(READ, data, at.into())
    }

    /// Starts [`File::write`].
    pub fn write<B: Buffer + 'env>(self, data: B, at: impl Into<At>) -> Result<Request<B, K>> {
        self.writing(WRITE, data, at.into())
    }

    /// Starts [`File::read_collective`].
    pub fn read_collective<B>(self, data: B, at: impl Into<At>) -> Result<Request<(B, usize), K>>
    where
        B: BufferMut + 'env,
    {
        self.reading(READ_COLLECTIVE, data, at.into())
    }

    /// Starts [`File::write_collective`].
    pub fn write_collective<B>(self, data: B, at: impl Into<At>) -> Result<Request<B, K>>
    where
        B: Buffer + 'env,
    {
        self.writing(WRITE_COLLECTIVE, data, at.into())
    }

    fn reading<B>(self, kind: Kind, data: B, at: At) -> Result<Request<(B, usize), K>>
    where
        B: BufferMut + 'env,
    {
        let note = |(_, count): &mut (B, usize), status| {
            *count = items::<<B::Data as Data>::Item>(status);
            Ok(())
        };
        Request::begin(self.keeper, (data, 0), Some(note), |(data, _)| {
            self.object.begin(kind, data.data_mut().region_mut(), at)
        })
    }

    fn writing<B: Buffer + 'env>(self, kind: Kind, data: B, at: At) -> Result<Request<B, K>> {
        let begin = |data: &mut B| self.object.begin(kind, data.data().region(), at);
        Request::begin(self.keeper, data, None, begin)
    }
}

impl Drop for File {
    /// The shared pointer lies in one rank's memory, which must last while any can use it.
    fn drop(&mut self) {
        let raw = Box::new(self.raw.clone());
        match enter("File::drop").and_then(|_call| collective::barrier().start(&self.parting)) {
            Ok(parting) => orphans::adopt(parting, raw),
            Err(_) => std::mem::forget(raw),
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("File").finish_non_exhaustive()
    }
}

impl From<usize> for At {
    fn from(offset: usize) -> Self {
        Self::Offset(offset)
    }
}

impl At {
    fn position(self) -> Position {
        match self {
            Self::Offset(offset) => Position::At(offset),
            Self::Pointer => Position::Individual,
            Self::SharedPointer => Position::Shared,
        }
    }
}

/// A kind of transfer, with the names of its blocking and its nonblocking form.
#[derive(Clone, Copy)]
struct Kind {
    names: [&'static str; 2],
    direction: Direction,
    is_collective: bool,
}

const READ: Kind = Kind {
    names: ["File::read", "Start::read"],
    direction: Direction::Read,
    is_collective: false,
};
const WRITE: Kind = Kind {
    names: ["File::write", "Start::write"],
    direction: Direction::Write,
    ..READ
};
const READ_COLLECTIVE: Kind = Kind {
    names: ["File::read_collective", "Start::read_collective"],
    is_collective: true,
    ..READ
};
const WRITE_COLLECTIVE: Kind = Kind {
    names: ["File::write_collective", "Start::write_collective"],
    is_collective: true,
    ..WRITE
};

fn items<T: Plain>(status: RawStatus) -> usize {
    status.bytes / T::PACKED.max(1)
}

fn from_where(to: SeekFrom) -> (isize, Whence) {
    match to {
        SeekFrom::Start(offset) => (offset.try_into().unwrap_or(isize::MAX), Whence::Start),
        SeekFrom::Current(offset) => (offset as isize, Whence::Current),
        SeekFrom::End(offset) => (offset as isize, Whence::End),
    }
}
