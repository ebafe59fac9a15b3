"""Handing jobs of a few microseconds to other threads, without leaving the kernel.

Thread 0 leads. Each helper watches a mailbox of its own, in which the leader posts a job. The
leader takes back any job that has not been started, so it never waits for a helper that the system
has put to sleep, and it can do all the work alone.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from melonwood._kernels.emitter import INT, Emitter, operation
from melonwood._kernels.jit import inline

Board = NDArray[np.int64]

_SPACING = 16  # So that no two threads' cells share a cache line
_IDLE, _BUSY = 0, -1  # Jobs are positive.
_CLOSED, _TICKETS = 0, _SPACING
_PATIENCE = 2_000  # Looks at a mailbox, before the core is offered to other threads
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def new_board(threads: int) -> Board:
    """The mailboxes for so many threads."""
    return np.zeros((threads + 1) * _SPACING, np.int64)


def close(board: Board) -> None:
    """Send the helpers home."""
    board[_CLOSED] = 1


@inline
def team_size(board: Board) -> int:
    return len(board) // _SPACING - 1


@inline
def post(board: Board, helper: int, job: int) -> None:
    _write(board, _mailbox(helper), job)


@inline
def take_back(board: Board, helper: int, job: int) -> bool:
    """Withdraw a posted job. If the helper has started it, wait for its end and return False."""
    if _exchange(board, _mailbox(helper), job, _IDLE):
        return True
    looks = 0
    while _read(board, _mailbox(helper)) != _IDLE:
        looks = _linger(looks)
    return False


@inline
def next_job(board: Board, helper: int) -> int:
    """Report the last job as done, and wait for another. 0 once the board is closed."""
    if _read(board, _mailbox(helper)) == _BUSY:
        _write(board, _mailbox(helper), _IDLE)
    looks = 0
    while not _read(board, _CLOSED):
        job = _read(board, _mailbox(helper))
        if job != _IDLE and _exchange(board, _mailbox(helper), job, _BUSY):
            return job
        looks = _linger(looks)
    return 0


@inline
def take_ticket(board: Board, end: int) -> int:
    """The next whole number that no thread has taken, or `end` when all under it are gone."""
    while True:
        ticket = _read(board, _TICKETS)
        if ticket >= end or _exchange(board, _TICKETS, ticket, ticket + 1):
            return ticket


@inline
def _mailbox(helper: int) -> int:
    return (helper + 1) * _SPACING


@inline
def _linger(looks: int) -> int:
    if looks > _PATIENCE:
        _yield_core()
    return looks + 1


@operation(lambda board, place: types.int64)
def _read(emitter: Emitter) -> Any:
    return emitter.builder.load_atomic(emitter.address(1, types.int64), "acquire", 8)


@operation(lambda board, place, value: types.none)
def _write(emitter: Emitter) -> Any:
    value = emitter.operand(2, types.int64)
    emitter.builder.store_atomic(value, emitter.address(1, types.int64), "release", 8)
    return emitter.context.get_dummy_value()


@operation(lambda board, place, old, new: types.boolean)
def _exchange(emitter: Emitter) -> Any:
    """Replace `old` with `new` in one step, and tell whether `old` was there."""
    old, new = (emitter.operand(position, types.int64) for position in (2, 3))
    place = emitter.address(1, types.int64)
    outcome = emitter.builder.cmpxchg(place, old, new, "acq_rel", "acquire")
    return emitter.builder.extract_value(outcome, 1)


@operation(lambda: types.none)
def _yield_core(emitter: Emitter) -> Any:
    builder = emitter.builder
    builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT, []), _YIELD), []
    )
    return emitter.context.get_dummy_value()
