"""The benchmark's cases through mpi4py: `bench.py HARNESS.so ARGUMENTS...`."""

import ctypes
import os
import sys
import traceback
from collections.abc import Callable

from mpi4py import MPI

harness = ctypes.CDLL(sys.argv[1])
TimedWork = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_long, ctypes.c_void_p)

# C keeps only their addresses.
callbacks: list[object] = []


def measure(run: Callable[[int], int]) -> None:
    """Times `run`, which repeats some work and returns the number of operations."""
    harness.measure(TimedWork(fatal(lambda repeats, _: run(repeats))), None)


def data_of(rank: int, size: int) -> bytearray:
    return bytearray([rank + 1]) * size


def latency(comm: MPI.Comm, size: int) -> None:
    peer, send, receive = 1 - comm.rank, comm.Send, comm.Recv
    ours, theirs = data_of(comm.rank, size), bytearray(size)

    def run(repeats: int) -> int:
        for _ in range(repeats):
            if peer:
                send(ours, peer)
            receive(theirs, peer)
            if not peer:
                send(ours, peer)
        return 2 * repeats

    measure(run)
    assert theirs == data_of(peer, size)


def latency_of_objects(comm: MPI.Comm, size: int) -> None:
    """mpi4py pickles each one, and receives it by a matched probe."""
    peer, send, receive = 1 - comm.rank, comm.send, comm.recv
    ours, theirs = data_of(comm.rank, size), None

    def run(repeats: int) -> int:
        nonlocal theirs
        for _ in range(repeats):
            if peer:
                send(ours, peer)
            theirs = receive(None, peer)
            if not peer:
                send(ours, peer)
        return 2 * repeats

    measure(run)
    assert theirs == data_of(peer, size)


def repeating(call: Callable[..., object], *arguments: object) -> None:
    def run(repeats: int) -> int:
        for _ in range(repeats):
            call(*arguments)
        return repeats

    measure(run)


def sendrecv(comm: MPI.Comm, size: int) -> None:
    after, before = (comm.rank + 1) % comm.size, (comm.rank - 1) % comm.size
    theirs = bytearray(size)
    repeating(comm.Sendrecv, data_of(comm.rank, size), after, 0, theirs, before)
    assert theirs == data_of(before, size)


def barrier(comm: MPI.Comm, _size: int) -> None:
    repeating(comm.Barrier)


def allreduce(comm: MPI.Comm, size: int) -> None:
    ours, sums = (memoryview(bytearray(size)).cast("d") for _ in range(2))
    ours[-1] = comm.rank + 1.0
    repeating(comm.Allreduce, ours, sums)
    assert sums[-1] == comm.size * (comm.size + 1) / 2


CASES = {
    "latency": latency,
    "latency-mprobe": latency_of_objects,
    "sendrecv": sendrecv,
    "barrier": barrier,
    "allreduce": allreduce,
}


def fatal(function: Callable[..., object]) -> Callable[..., object]:
    """ctypes would print an exception in a callback, and carry on."""

    def guarded(*arguments: object) -> object:
        try:
            return function(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    return guarded


def open_mpi(_for_threads: bool) -> None:
    """Importing mpi4py has initialised MPI."""
    ctypes.c_int.in_dll(harness, "rank").value = MPI.COMM_WORLD.rank
    ctypes.c_int.in_dll(harness, "ranks").value = MPI.COMM_WORLD.size


def run_case(name: bytes) -> None:
    # The size is the first field of the harness's `struct sample`.
    size = ctypes.c_long.in_dll(harness, "sample").value
    CASES[name.decode()](MPI.COMM_WORLD, size)


def supply(name: str, function: Callable[..., object], *parameters: type) -> None:
    callback = ctypes.CFUNCTYPE(None, *parameters)(fatal(function))
    callbacks.append(callback)
    address = ctypes.cast(callback, ctypes.c_void_p).value
    ctypes.c_void_p.in_dll(harness, f"python_{name}").value = address


supply("list", lambda: print(*CASES, sep="\n"))
supply("open", open_mpi, ctypes.c_bool)
supply("run", run_case, ctypes.c_char_p)
supply("progress", lambda: MPI.COMM_WORLD.Iprobe(MPI.ANY_SOURCE, 1))
supply("close", MPI.Finalize)
words = [os.fsencode(word) for word in sys.argv[1:]]
sys.exit(harness.main(len(words), (ctypes.c_char_p * len(words))(*words)))
