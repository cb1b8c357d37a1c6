//! Futures on the engine: polled on the caller's stack, or boxed as tasks that progress advances.

use std::cell::{Cell, UnsafeCell};
use std::collections::VecDeque;
use std::future::{Future, poll_fn};
use std::mem::ManuallyDrop;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::task::{self, Poll, RawWaker, RawWakerVTable, Wake, Waker};

use super::channel::Channel;
use super::wait::Look;
use crate::Result;
use crate::p2p::Context;
use crate::request::{Promise, Request, Status};
use crate::sync::BiasedLock;
use crate::watch::Awaited;

/// A wait on plain memory looks for lost peers once in this many turns.
const TURNS_PER_CHECK: u32 = 64;

/// How often a task is polled before it has to ask to be woken.
const EAGER_POLLS: u32 = 256;
/// With more tasks ready than this, all have to.
const EAGER_TASKS: usize = 2;

type Boxed = Pin<Box<dyn Future<Output = Result<Status>> + Send>>;

/// The tasks of a channel that are to be polled.
#[derive(Default)]
pub struct Tasks {
    count: AtomicUsize,
    ready: BiasedLock<VecDeque<Ready>>,
}

enum Ready {
    /// Most tasks end soon, and polling one at every step costs less than waking it.
    Eager {
        future: Boxed,
        promise: Promise,
        polls_left: u32,
    },
    Woken(Arc<Task>),
}

/// A future whose output becomes a status. An `async` block would hold it twice.
pub struct Reporting<F>(pub F);

/// Who may run a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// The program's threads, since the task may call the program's functions.
    Program,
    /// The helper too, which is eager while the task lives.
    Anyone,
}

struct Task {
    state: AtomicU8,
    runner: Runner,
    work: UnsafeCell<Option<(Boxed, Promise)>>,
    channel: Arc<Channel>,
}

// SAFETY: only `run` touches the work. A task is queued only as it stops being asleep or running,
// so it is run by one thread at a time, and the queue's lock orders them.
unsafe impl Sync for Task {}

const ASLEEP: u8 = 0;
const WOKEN: u8 = 1;
const RUNNING: u8 = 2;

impl Tasks {
    #[inline(always)]
    pub fn any_ready(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    #[inline]
    fn push(&self, task: Ready) {
        let mut ready = self.ready.lock();
        ready.push_back(task);
        self.count.store(ready.len(), Relaxed);
    }

    #[inline]
    fn pop(&self) -> Option<Ready> {
        let mut ready = self.ready.lock();
        self.count.store(ready.len().saturating_sub(1), Relaxed);
        ready.pop_front()
    }

    /// How many of the woken tasks the helper may run.
    pub fn services_ready(&self) -> usize {
        let ready = self.ready.lock();
        ready.iter().filter(|task| task.is_service()).count()
    }

    fn pop_service(&self) -> Option<Ready> {
        let mut ready = self.ready.lock();
        let at = ready.iter().position(|task| task.is_service())?;
        self.count.store(ready.len() - 1, Relaxed);
        ready.remove(at)
    }
}

impl Ready {
    fn is_service(&self) -> bool {
        matches!(self, Self::Woken(task) if task.runner == Runner::Anyone)
    }
}

impl<S: Into<Status>, F: Future<Output = Result<S>>> Future for Reporting<F> {
    type Output = Result<Status>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        // SAFETY: the future is never moved out.
        let future = unsafe { self.map_unchecked_mut(|it| &mut it.0) };
        future.poll(context).map_ok(S::into)
    }
}

impl Task {
    fn new(channel: &Channel, runner: Runner, future: Boxed, promise: Promise) -> Arc<Self> {
        Arc::new(Self {
            state: AtomicU8::new(WOKEN),
            runner,
            work: UnsafeCell::new(Some((future, promise))),
            channel: channel.shared(),
        })
    }

    /// Polls the future once. Answers whether it got anywhere, which one that only watches
    /// plain memory has not.
    fn run(self: Arc<Self>) -> bool {
        self.state.swap(RUNNING, Acquire);
        // SAFETY: see `Sync`.
        let work = unsafe { &mut *self.work.get() };
        let (future, _) = work.as_mut().expect("a task that has ended stays running");
        // SAFETY: the copy is never dropped, and `self` outlives it. That spares two atomic steps.
        let waker = ManuallyDrop::new(Waker::from(unsafe { std::ptr::read(&self) }));
        if let Poll::Ready(result) = future.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            let (future, promise) = work.take().expect("it was just polled");
            if self.runner == Runner::Anyone {
                self.channel.hub.demand.remove_service();
            }
            end(future, promise, result);
            return true;
        }
        let asleep = self
            .state
            .compare_exchange(RUNNING, ASLEEP, Release, Relaxed)
            .is_ok();
        if !asleep {
            self.channel.tasks.push(Ready::Woken(Arc::clone(&self)));
        }
        asleep
    }
}

/// Requests wake tasks under their channel's lock, whose holder then rouses the sleepers.
impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(WOKEN, AcqRel) == ASLEEP {
            self.channel.tasks.push(Ready::Woken(Arc::clone(self)));
        }
    }
}

impl Channel {
    #[inline(always)]
    pub fn block_on<T>(&self, awaited: Awaited<'_>, future: impl Future<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future), None);
        let watching = Cell::new(false);
        self.wait(awaited, || {
            match poll_in_a_loop(future.as_mut(), &watching) {
                Poll::Ready(value) => {
                    output = Some(value);
                    Look::Done
                }
                Poll::Pending if watching.take() => Look::Watching,
                Poll::Pending => Look::Pending,
            }
        });
        output.expect("the wait ends when the future does")
    }

    pub fn spawn(&self, context: Context, runner: Runner, mut future: Boxed) -> Result<Request> {
        // Before anything else: peers get its first messages sooner, and a short one needs no task.
        let first = poll_in_a_loop(future.as_mut(), &Cell::new(false));
        if matches!(first, Poll::Ready(Ok(Status::EMPTY))) {
            return Ok(Request::succeeded());
        }
        let (promise, request) = Promise::new(self, context)?;
        if let Poll::Ready(result) = first {
            promise.keep(result);
            return Ok(request);
        }
        if runner == Runner::Anyone {
            self.hub.demand.add_service();
            Task::new(self, runner, future, promise).run();
        } else {
            self.tasks.push(Ready::Eager {
                future,
                promise,
                polls_left: EAGER_POLLS,
            });
            // A thread that sleeps here may be the only one left to run it.
            self.change(|_| ());
        }
        Ok(request)
    }

    #[inline]
    pub fn until(
        &self,
        among: Context,
        mut holds: impl FnMut() -> bool,
    ) -> impl Future<Output = Result<()>> {
        let mut turns = 0_u32;
        poll_fn(move |context| {
            if holds() {
                self.count_memory_event();
                return Poll::Ready(Ok(()));
            }
            turns = turns.wrapping_add(1);
            if turns.is_multiple_of(TURNS_PER_CHECK) {
                self.lock().check_members(among)?;
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
    }

    /// Polls each ready task once. Answers whether any got anywhere.
    #[inline(always)]
    pub(super) fn run_tasks(&self) -> bool {
        self.tasks.any_ready() && self.run_ready_tasks(false)
    }

    /// The same for a caller that will not sleep before it calls again.
    #[inline(always)]
    pub(super) fn run_tasks_eagerly(&self) -> bool {
        self.tasks.any_ready() && self.run_ready_tasks(true)
    }

    /// The same for the tasks that the helper may run.
    pub(super) fn run_services(&self) -> bool {
        let woken = std::iter::from_fn(|| self.tasks.pop_service());
        self.tasks.any_ready()
            && (woken.take(self.tasks.services_ready()))
                .fold(false, |moved, task| moved | self.run_task(task, false))
    }

    #[inline(never)]
    fn run_ready_tasks(&self, eagerly: bool) -> bool {
        let count = self.tasks.count.load(Relaxed);
        let ready = std::iter::from_fn(|| self.tasks.pop()).take(count);
        let eagerly = eagerly && count <= EAGER_TASKS;
        ready.fold(false, |moved, task| moved | self.run_task(task, eagerly))
    }

    #[inline(always)]
    fn run_task(&self, task: Ready, eagerly: bool) -> bool {
        let moved = match task {
            Ready::Woken(task) => task.run(),
            Ready::Eager {
                future,
                promise,
                polls_left: left @ 1..,
            } if eagerly => self.run_eager(future, promise, left - 1),
            Ready::Eager {
                future, promise, ..
            } => Task::new(self, Runner::Program, future, promise).run(),
        };
        if moved {
            self.count_memory_event();
        }
        moved
    }

    #[inline(always)]
    fn run_eager(&self, mut future: Boxed, promise: Promise, polls_left: u32) -> bool {
        let Poll::Ready(result) = poll_in_a_loop(future.as_mut(), &Cell::new(false)) else {
            self.tasks.push(Ready::Eager {
                future,
                promise,
                polls_left,
            });
            return false;
        };
        end(future, promise, result);
        true
    }
}

#[inline(always)]
fn end(future: Boxed, promise: Promise, result: Result<Status>) {
    // First, so that what it holds is free when its request is seen to be done.
    drop(future);
    promise.keep(result);
}

/// Whether the future is polled again after every step, so that it need not ask to be woken.
#[inline(always)]
pub fn is_polled_in_a_loop(waker: &Waker) -> bool {
    std::ptr::eq(waker.vtable(), &IN_A_LOOP)
}

/// Polls without having the future ask to be woken. `watching` is set if it waits for plain memory.
#[inline(always)]
fn poll_in_a_loop<F: Future + ?Sized>(
    future: Pin<&mut F>,
    watching: &Cell<bool>,
) -> Poll<F::Output> {
    // SAFETY: the vtable only sets the cell, on this thread: its clones do not point to it.
    let waker = unsafe { Waker::new(std::ptr::from_ref(watching).cast(), &IN_A_LOOP) };
    future.poll(&mut task::Context::from_waker(&ManuallyDrop::new(waker)))
}

/// A future that wakes itself says that it watches plain memory.
static IN_A_LOOP: RawWakerVTable = {
    fn clone(_: *const ()) -> RawWaker {
        RawWaker::new(Waker::noop().data(), Waker::noop().vtable())
    }
    unsafe fn note(watching: *const ()) {
        // SAFETY: the one waker with this vtable is lent out while its cell lives.
        unsafe { &*watching.cast::<Cell<bool>>() }.set(true);
    }
    RawWakerVTable::new(clone, note, note, |_| {})
};
