"""Waiting for several slow calls at once, or for one within a time limit."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

_Item = TypeVar("_Item", bound=Hashable)
_Result = TypeVar("_Result")


class DeadlineError(Exception):
    """The time limit has passed. The work is abandoned, and keeps running in its thread."""


def within(seconds: float, work: Callable[[], _Result]) -> _Result:
    """Return the result of `work`, or raise DeadlineError if it takes longer than `seconds`."""
    with in_background(lambda _: work(), [None]) as futures:
        if wait(futures.values(), seconds).not_done:
            raise DeadlineError
        return futures[None].result()


@contextmanager
def in_background(
    work: Callable[[_Item], _Result], items: Iterable[_Item], at_once: int = 1
) -> Iterator[Mapping[_Item, Future[_Result]]]:
    """Run `work` on each item in daemon threads, which unlike ThreadPoolExecutor's do not delay the program's exit."""
    futures: dict[_Item, Future[_Result]] = {item: Future() for item in items}
    waiting = deque(futures)

    def serve() -> None:
        with suppress(IndexError):
            while True:
                item = waiting.popleft()
                try:
                    futures[item].set_result(work(item))
                except Exception as error:
                    futures[item].set_exception(error)

    for _ in range(min(at_once, len(futures))):
        threading.Thread(target=serve, daemon=True).start()
    try:
        yield futures
    finally:
        waiting.clear()
