"""A reader that looks at the destination between the steps of a writer's call."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from types import FrameType
from typing import Generic, TypeVar

Seen = TypeVar("Seen")

PATIENCE = 0.1
"""Seconds after which a reader is taken to be waiting for one of the writer's locks."""


class Onlooker(Generic[Seen]):
    """It reads in a thread of its own, since the writer may hold a lock that makes readers wait."""

    def __init__(self, read: Callable[[], Seen]) -> None:
        self._read = read
        self._thread = ThreadPoolExecutor(1)
        self._looks: list[Future[Seen]] = []

    def look(self) -> None:
        if not self._looks or self._looks[-1].done():
            self._looks.append(self._thread.submit(self._read))
            wait(self._looks[-1:], PATIENCE)

    def sightings(self) -> list[Seen]:
        """What it saw since the last call, and then what stands now."""
        looks, self._looks = [*self._looks, self._thread.submit(self._read)], []
        return [look.result() for look in looks]

    @contextmanager
    def watching(self, package: str) -> Iterator[None]:
        """Looks whenever code of `package` has called out of it, and whenever a file has been opened."""

        def inside(frame: FrameType | None) -> bool:
            return frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == package

        def profile(frame: FrameType, event: str, called: object) -> None:
            if (event == "c_return" and (called is open or inside(frame))) or (
                event == "return" and inside(frame.f_back) and not inside(frame)
            ):
                self.look()

        previous = sys.getprofile()
        sys.setprofile(profile)
        try:
            yield
        finally:
            sys.setprofile(previous)

    def close(self) -> None:
        self._thread.shutdown(wait=False)
