"""Waits for a reply that is about to come, without letting the processor fall asleep."""

import os
import select
from time import perf_counter

AWAKE = 0.001
"""A core that sleeps between statements wakes late and with cold caches, which costs more than the statement."""
DISPLACED = 0.00005
"""A turn of the wait that takes longer was given to another process."""
RESTRAINT, LONGEST_REST = 25, 0.2
"""After that, waits sleep for so many times as long, since the core is wanted."""


class Vigil:
    def __init__(self) -> None:
        self._rests_until = 0.0

    def wait(self, sockets: "select.poll", seconds: float | None = None) -> list[tuple[int, int]]:
        """What `sockets.poll` returns."""
        began = now = perf_counter()
        if began > self._rests_until:
            end = began + (AWAKE if seconds is None else min(seconds, AWAKE))
            while now < end:
                if events := sockets.poll(0):
                    return events
                before = perf_counter()
                os.sched_yield()
                if (now := perf_counter()) - before > DISPLACED:
                    self._rests_until = now + min((now - before) * RESTRAINT, LONGEST_REST)
                    break
        return sockets.poll(None if seconds is None else max(0, seconds - (now - began)) * 1000)


wait = Vigil().wait
