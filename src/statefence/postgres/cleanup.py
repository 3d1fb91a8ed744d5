"""Clean-up that Ctrl-C and SIGTERM cannot cut short."""

import atexit
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that end a run until the block ends. Start a thing and note its removal inside one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    try:
        with ExitStack() as handlers:
            for number in (signal.SIGINT, signal.SIGTERM):
                if (handler := signal.getsignal(number)) is not None:
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda received, _: held.append(received))
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def cleanup() -> Iterator[ExitStack]:
    """A stack that unwinds whole, and only in the process that made it."""
    stack, owner = ExitStack(), os.getpid()

    def unwind() -> None:
        if os.getpid() == owner:
            with uninterrupted():
                stack.close()
                atexit.unregister(unwind)

    # A second signal can land before `unwind` has begun to hold signals back.
    atexit.register(unwind)
    try:
        yield stack
    finally:
        unwind()
