//! Waiting for requests, and testing them.

use mpir::p2p::Context;
use mpir::request::Outcome;
use mpir::request::set::{self, Any};

use crate::codes;
use crate::prelude::*;

type Requests = Elements<Option<Lent<Request>>>;

#[inline(always)]
pub fn MPI_Wait(request: InOut<Option<Lent<Request>>>, status: OutStatus) -> Result<(), Blamed> {
    let Some(found) = request.get()? else {
        status.set_empty();
        return Ok(());
    };
    match finish_plain(request.as_array(), 0, found, 0) {
        Some(found) => {
            status.set(&found);
            Ok(())
        }
        None => end_one(request.as_array(), 0, status, Ending::Finish),
    }
}

#[inline(always)]
pub fn MPI_Test(
    request: InOut<Option<Lent<Request>>>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<(), Blamed> {
    let is_done = request.get()?.is_none_or(|found| found.test());
    flag.set(is_done)?;
    if is_done {
        return end_one(request.as_array(), 0, status, Ending::Finish);
    }
    Ok(())
}

#[inline(always)]
pub fn MPI_Waitall(
    count: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    array_of_statuses.require(count)?;
    for index in 0..count {
        let Some(found) = array_of_requests.at(index)? else {
            array_of_statuses.at(index).set_empty();
            continue;
        };
        if let Some(found) = finish_plain(&array_of_requests, index, found, count - index - 1) {
            array_of_statuses.at(index).set(&found);
            continue;
        }
        let outcome = finish(
            &array_of_requests,
            index,
            array_of_requests.at(index)?.expect("it was just found"),
        );
        array_of_statuses.at(index).set(&outcome.status);
        if let Some(error) = outcome.error {
            let mut failures = Failures::new(array_of_statuses);
            failures.note(index, index, Some((error, outcome.context)));
            return failures.end(&array_of_requests, index + 1..count, Ending::Finish);
        }
    }
    Ok(())
}

pub fn MPI_Testall(
    count: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    flag: Out<bool>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    let requests = &array_of_requests;
    test_all(requests, count, flag, array_of_statuses, Ending::Finish)
}

pub fn MPI_Waitany(
    count: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    indx: Out<Option<usize>>,
    status: OutStatus,
) -> Result<(), Blamed> {
    let done = set::wait_any(checked(&array_of_requests, count)?);
    end_any(&array_of_requests, done, indx, status, Ending::Finish)
}

pub fn MPI_Testany(
    count: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    indx: Out<Option<usize>>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<(), Blamed> {
    let requests = &array_of_requests;
    test_any(requests, count, indx, flag, status, Ending::Finish)
}

pub fn MPI_Waitsome(
    incount: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    outcount: Out<Option<usize>>,
    array_of_indices: OutArray<usize>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    let some = Several(outcount, array_of_indices, array_of_statuses).require(incount)?;
    let first = set::wait_any(checked(&array_of_requests, incount)?);
    let first = first.map_or(Any::NoneActive, Any::Done);
    some.end(&array_of_requests, first, incount, Ending::Finish)
}

pub fn MPI_Testsome(
    incount: SmallCount,
    array_of_requests: InOutArray<Option<Lent<Request>>>,
    outcount: Out<Option<usize>>,
    array_of_indices: OutArray<usize>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    let some = Several(outcount, array_of_indices, array_of_statuses);
    some.test(&array_of_requests, incount, Ending::Finish)
}

pub fn MPI_Request_get_status(
    request: Option<Lent<Request>>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<(), Blamed> {
    let Some(request) = request.filter(|request| request.is_active()) else {
        status.set_empty();
        return Ok(flag.set(true)?);
    };
    let outcome = request.test().then(|| request.peek()).flatten();
    flag.set(outcome.is_some())?;
    outcome.map_or(Ok(()), |outcome| report(outcome, status))
}

pub fn MPI_Request_get_status_all(
    count: SmallCount,
    array_of_requests: Array<Option<Lent<Request>>>,
    flag: Out<bool>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    let requests = &array_of_requests;
    test_all(requests, count, flag, array_of_statuses, Ending::Peek)
}

pub fn MPI_Request_get_status_any(
    count: SmallCount,
    array_of_requests: Array<Option<Lent<Request>>>,
    indx: Out<Option<usize>>,
    flag: Out<bool>,
    status: OutStatus,
) -> Result<(), Blamed> {
    test_any(&array_of_requests, count, indx, flag, status, Ending::Peek)
}

pub fn MPI_Request_get_status_some(
    incount: SmallCount,
    array_of_requests: Array<Option<Lent<Request>>>,
    outcount: Out<Option<usize>>,
    array_of_indices: OutArray<usize>,
    array_of_statuses: OutStatuses,
) -> Result<(), Blamed> {
    let some = Several(outcount, array_of_indices, array_of_statuses);
    some.test(&array_of_requests, incount, Ending::Peek)
}

/// What a call does with a request that is done.
#[derive(Clone, Copy)]
enum Ending {
    Finish,
    Peek,
}

/// Where a call that ends some requests puts their number, their indices and their statuses.
struct Several(Out<Option<usize>>, OutArray<usize>, OutStatuses);

/// The errors of several requests. Once there is one, every status gets an error code.
struct Failures {
    statuses: OutStatuses,
    /// The next status to set.
    place: usize,
    first: Option<(Error, Context)>,
}

impl Ending {
    /// The outcome of a request, or `None` if it is null.
    fn apply(self, requests: &Requests, index: usize) -> Result<Option<Outcome>> {
        Ok(requests.at(index)?.and_then(|found| match self {
            Self::Finish => Some(finish(requests, index, found)),
            Self::Peek => found.peek(),
        }))
    }
}

impl Several {
    fn require(self, count: usize) -> Result<Self> {
        self.1.require(count)?;
        self.2.require(count)?;
        Ok(self)
    }

    fn test(self, requests: &Requests, count: usize, ending: Ending) -> Result<(), Blamed> {
        let some = self.require(count)?;
        let first = set::test_any(checked(requests, count)?);
        some.end(requests, first, count, ending)
    }

    fn end(self, all: &Requests, first: Any, count: usize, ending: Ending) -> Result<(), Blamed> {
        let Self(outcount, indices, statuses) = self;
        let Any::Done(first) = first else {
            return Ok(outcount.set((first == Any::Pending).then_some(0))?);
        };
        let is_done = |found: Lent<Request>| found.is_active() && found.is_done();
        let mut ended = 0;
        let done = (first..count).filter(|&index| Lent::find(all.word(index)).is_some_and(is_done));
        let listed = done.inspect(|&index| {
            indices.set_word(ended, index as abi::Word);
            ended += 1;
        });
        let result = Failures::new(statuses).end(all, listed, ending);
        outcount.set(Some(ended))?;
        result
    }
}

impl Failures {
    fn new(statuses: OutStatuses) -> Self {
        Self {
            statuses,
            place: 0,
            first: None,
        }
    }

    /// Ends the requests at `indices`, whose statuses follow those noted so far.
    #[inline(never)]
    fn end(
        mut self,
        requests: &Requests,
        indices: impl Iterator<Item = usize>,
        ending: Ending,
    ) -> Result<(), Blamed> {
        for index in indices {
            let status = self.statuses.at(self.place);
            let outcome = ending.apply(requests, index)?;
            match &outcome {
                Some(outcome) => status.set(&outcome.status),
                None => status.set_empty(),
            }
            let failure = outcome.and_then(|outcome| Some((outcome.error?, outcome.context)));
            self.note(self.place, index, failure);
        }
        (self.first).map_or(Ok(()), |(error, context)| Err(blame(error, context)))
    }

    fn note(&mut self, place: usize, index: usize, failure: Option<(Error, Context)>) {
        self.place = place + 1;
        let Some((error, context)) = failure else {
            if self.first.is_some() {
                self.statuses.at(place).set_error(abi::SUCCESS);
            }
            return;
        };
        let code = codes::record(&format!("request {index}"), &error);
        self.statuses.at(place).set_error(code);
        self.first.get_or_insert_with(|| {
            (0..place).for_each(|earlier| self.statuses.at(earlier).set_error(abi::SUCCESS));
            (error!(InStatus, "request {index}: {error}"), context)
        });
    }
}

/// `None` if the request is still the program's, for `finish`.
#[inline(always)]
fn finish_plain(
    requests: &Requests,
    index: usize,
    found: Lent<Request>,
    more: usize,
) -> Option<mpir::request::Status> {
    match found.take().finish_plain(more) {
        Ok(status) => {
            requests.put_back(index, None);
            Some(status)
        }
        Err(request) => std::mem::ManuallyDrop::new(request).rest_plain(more),
    }
}

#[inline(never)]
fn finish(requests: &Requests, index: usize, found: Lent<Request>) -> Outcome {
    let (outcome, persistent) = found.take().finish();
    requests.put_back(index, persistent);
    outcome
}

#[inline(always)]
fn report(outcome: Outcome, status: OutStatus) -> Result<(), Blamed> {
    let context = outcome.context;
    status
        .report(outcome)
        .map_err(|error| blame(error, context))
}

fn end_one(all: &Requests, index: usize, status: OutStatus, ending: Ending) -> Result<(), Blamed> {
    let Some(outcome) = ending.apply(all, index)? else {
        status.set_empty();
        return Ok(());
    };
    report(outcome, status)
}

fn end_any(
    requests: &Requests,
    done: Option<usize>,
    index: Out<Option<usize>>,
    status: OutStatus,
    ending: Ending,
) -> Result<(), Blamed> {
    index.set(done)?;
    let Some(done) = done else {
        status.set_empty();
        return Ok(());
    };
    end_one(requests, done, status, ending)
}

fn test_any(
    requests: &Requests,
    count: usize,
    index: Out<Option<usize>>,
    flag: Out<bool>,
    status: OutStatus,
    ending: Ending,
) -> Result<(), Blamed> {
    let found = set::test_any(checked(requests, count)?);
    flag.set(found != Any::Pending)?;
    match found {
        Any::Pending => Ok(index.set(None)?),
        Any::NoneActive => end_any(requests, None, index, status, ending),
        Any::Done(done) => end_any(requests, Some(done), index, status, ending),
    }
}

fn test_all(
    requests: &Requests,
    count: usize,
    flag: Out<bool>,
    statuses: OutStatuses,
    ending: Ending,
) -> Result<(), Blamed> {
    statuses.require(count)?;
    let are_done = set::test_all(checked(requests, count)?);
    flag.set(are_done)?;
    let ended = if are_done { count } else { 0 };
    Failures::new(statuses).end(requests, 0..ended, ending)
}

/// The requests as a set, once every handle has been checked.
fn checked(
    requests: &Requests,
    count: usize,
) -> Result<impl Iterator<Item = Option<Lent<Request>>> + Clone> {
    (0..count).try_for_each(|index| requests.at(index).map(drop))?;
    Ok((0..count).map(|index| Lent::find(requests.word(index))))
}

/// An error for the handler of the communicator that an operation ran on.
#[cold]
#[inline(never)]
pub fn blame(error: Error, context: Context) -> Blamed {
    if let Some(win) = Win::pool().search(|win| win.owns(context)) {
        return Blamed::on(Some(win), error);
    }
    if let Some(file) = File::pool().search(|file| file.owns(context)) {
        return Blamed::on(Some(file), error);
    }
    let comm = Comm::pool().search(|comm| comm.owns(context));
    // A request that belongs to no communicator is like a call on no object.
    Blamed::on(comm.filter(|_| context != Context::SELF), error)
}
