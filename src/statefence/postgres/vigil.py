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


Events = list[tuple[int, int]]


class Vigil:
    def __init__(self) -> None:
        self._rests_until = 0.0

    def watch(self, sockets: "select.poll", seconds: float = AWAKE) -> Events | None:
        """What `sockets.poll` returns within `seconds`. None where the core is wanted, and the caller should sleep."""
        end = (now := perf_counter()) + seconds
        while now >= self._rests_until:
            if (events := sockets.poll(0)) or (before := perf_counter()) > end:
                return events
            os.sched_yield()
            if (now := perf_counter()) - before > DISPLACED:
                self._rests_until = now + min((now - before) * RESTRAINT, LONGEST_REST)
        return None


watch = Vigil().watch


def wait(sockets: "select.poll") -> Events:
    return watch(sockets) or sockets.poll()
