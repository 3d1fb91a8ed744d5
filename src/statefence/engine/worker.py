"""The program of a worker process. It takes units from a socket and sends back their results."""

import signal
import sys
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from statefence.engine.session import Session
from statefence.engine.workers import Briefing, Done
from statefence.postgres.cleanup import cleanup
from statefence.suite.errors import CannotRun
from statefence.suite.load import load_suite


def work(pipe: Connection) -> None:
    briefing: Briefing = pipe.recv()
    with cleanup() as stack:
        session: Session | CannotRun
        try:
            suite = load_suite(briefing.root, postgres="local")
            suite = replace(suite, specs={**suite.specs, **{spec.name: spec for spec in briefing.specs}})
            session = Session(suite, briefing.database, stack, races=briefing.races, spares=briefing.spares)
        except CannotRun as error:
            session = error
        while True:
            unit, survey = pipe.recv()
            try:
                if isinstance(session, CannotRun):
                    raise session
                if survey:
                    session.surveys[unit.lifecycle] = survey
                for result in session.results(unit):
                    pipe.send(result)
                pipe.send(Done(session.surveys.get(unit.lifecycle)))
            except CannotRun as error:
                pipe.send(error)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The end of the pipe and the signal come together, so the second may land while the first is being handled.
    with suppress(KeyboardInterrupt), suppress(EOFError, ConnectionError):
        try:
            work(Connection(int(sys.argv[1])))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
