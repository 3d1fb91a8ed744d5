"""Drives one run of a writer, and judges what a reader sees during and after each call."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Generator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from statefence.contracts.ledger import Broken, Content, Ledger, differs
from statefence.contracts.onlooker import Onlooker
from statefence.contracts.plans import SOURCES, Ending, Load, Plan, Stages

if TYPE_CHECKING:
    from statefence.contracts.writer import WriterContract


class Injected(Exception):
    """The failure of a reader, or of the selection."""


@dataclass
class Bench:
    """What the runs of one example share."""

    onlooker: Onlooker[Content]
    runner: asyncio.Runner
    story: list[str] = field(default_factory=list)
    values: int = 0
    """How many items have been written. Each has a value of its own, which tells where it came from."""


class Trial:
    def __init__(self, name: str, contract: "WriterContract", bench: Bench) -> None:
        self.name, self._contract, self._bench = name, contract, bench
        self._run: Any = None
        self._selection_fails = False
        self._ledger = Ledger(
            self._sightings()[-1],
            SOURCES,
            atomic=contract.abort_keeps == "everything",
            drops_unselected=contract.drops_unselected,
        )

    def selected_sources(self) -> frozenset[str]:
        if self._selection_fails:
            raise Injected("The selection cannot be read.")
        return self._ledger.selected()

    def open(self, writer: Any, context: object) -> None:
        try:
            self._run = self._call("open_run()", writer.open_run, context)
        except Exception as error:
            hint = " Perhaps a lock was not freed." if self._contract.single_flight else ""
            raise Broken(f"No run stands in the way, but open_run raised.{hint}") from error
        self.check_uncommitted()

    def try_open(self, writer: Any, context: object) -> bool:
        """Whether the writer let this run open. Either way, that changes nothing."""
        with suppress(Exception):
            self._run = self._call("open_run()", writer.open_run, context)
        self._check_unchanged("Opening a run changes nothing", self._ledger.before)
        return self._run is not None

    def load(self, plan: Plan) -> None:
        for source, load in zip(SOURCES, plan, strict=True):
            if load.stages:
                self._load(source, load)
            else:
                self._ledger.entries[source].fate = load.fate
                self._bench.story.append(f"{self.name}: {source} is {load.fate}")

    def end(self, ending: Ending) -> None:
        """As a pipeline does, it aborts after a commit that raised, and where nothing was selected."""
        if ending != "abort" and self._ledger.selected() and self._commit(fails=ending == "failed commit"):
            return
        self._call("abort()", self._run.abort, Injected("The run failed."), watched=True)
        self.check_uncommitted()

    def end_again(self) -> None:
        self._try_in_vain("Exactly one of commit and abort takes effect", "commit", "abort")

    def wake(self) -> None:
        """What a holder does that does not know that its lock was stolen."""
        self._try_in_vain("A run that lost its lock can neither swap nor sweep", "flush", "commit", "abort")

    def check_uncommitted(self) -> None:
        for seen in self._sightings():
            self._ledger.check_uncommitted(seen)

    def _load(self, source: str, load: Load) -> None:
        entry, dataset = self._ledger.entries[source], self._contract.dataset(source)
        entry.fate = "unflushed"
        if load.discarded and hasattr(self._run, "reset"):
            self._write(source, load.discarded)
            entry.new = {}
            if self._contract.replaces_on_write:
                entry.may_replace()
            self._call(f"reset({source})", self._run.reset, dataset)
            self.check_uncommitted()
        stages = ((1,),) if self._contract.keeps_when_empty and not any(load.stages) else load.stages
        self._write(source, stages, breaks=load.fate == "broken")
        if load.fate == "unflushed":
            return
        entry.fate = "success" if load.fate == "success" else "failed"
        if entry.fate == "success":
            entry.may_replace()
        if hasattr(self._run, "flush"):
            outcome = self._contract.outcome(entry.fate)
            self._call(f"flush({source}, {entry.fate})", self._run.flush, dataset, outcome, watched=True)
            self.check_uncommitted()

    def _write(self, source: str, stages: Stages, *, breaks: bool = False) -> None:
        entry = self._ledger.entries[source]
        for number, stage in enumerate(stages, 1):
            items = {f"{source}{key}": f"v{self._bench.values + key}" for key in stage}
            self._bench.values += max(stage, default=0)
            entry.new |= items
            entry.written.update(items.items())
            if self._contract.replaces_on_write:
                entry.replacements.append(frozenset())
            broken = breaks and number == len(stages)
            told = f"write({source}, {items}){', whose reader then raises' if broken else ''}"
            stream = self._stream(source, items, broken)
            try:
                self._call(told, self._run.write, self._contract.dataset(source), stream)
            except Exception:
                if not broken:
                    raise
            else:
                if broken and inspect.getgeneratorstate(stream) == inspect.GEN_CLOSED:
                    raise Broken("A reader's error was lost, so a truncated dataset would pass for a whole one.")
            self.check_uncommitted()

    def _stream(self, source: str, items: dict[str, str], breaks: bool) -> Generator[Any, None, None]:
        for key, value in items.items():
            yield self._contract.item(source, key, value)
        self._bench.onlooker.look()
        if breaks:
            raise Injected("The reader failed.")

    def _commit(self, *, fails: bool) -> bool:
        for entry in self._ledger.entries.values():
            if entry.fate == "unflushed":
                entry.may_replace()
        self._selection_fails = fails
        try:
            self._call(
                f"commit(){', while selected_sources() raises' if fails else ''}", self._run.commit, watched=True
            )
        except Exception:
            if not fails:
                raise
            return False
        finally:
            self._selection_fails = False
        *during, after = self._sightings()
        self._ledger.check_committed(after)
        for seen in during:
            self._ledger.check_committing(seen, after)
        return True

    def _try_in_vain(self, rule: str, *methods: str) -> None:
        """The writer may refuse each call by raising."""
        before, success = self._sightings()[-1], self._contract.outcome("success")
        calls: dict[str, list[tuple[str, tuple[object, ...]]]] = {
            "flush": [(f"{source}, success", (self._contract.dataset(source), success)) for source in SOURCES],
            "commit": [("", ())],
            "abort": [("", (Injected("The run failed."),))],
        }
        for method in (method for method in methods if hasattr(self._run, method)):
            for told, args in calls[method]:
                with suppress(Exception):
                    self._call(f"{method}({told})", getattr(self._run, method), *args)
            self._check_unchanged(rule, before)

    def _check_unchanged(self, rule: str, before: Content) -> None:
        for seen in self._sightings():
            if seen != before:
                raise differs(rule, before, seen)

    def _sightings(self) -> list[Content]:
        try:
            return self._bench.onlooker.sightings()
        except (Broken, NotImplementedError):
            raise
        except Exception as error:
            raise Broken(f"A reader of the destination failed with {error!r}.") from error

    def _call(self, told: str, method: Callable[..., Any], *args: object, watched: bool = False) -> Any:
        story = self._bench.story
        story.append(f"{self.name}: {told}")
        package = getattr(method, "__module__", "").partition(".")[0]
        try:
            with self._bench.onlooker.watching(package) if watched else nullcontext():
                result = method(*args)
                return self._bench.runner.run(_awaited(result)) if inspect.isawaitable(result) else result
        except Exception as error:
            story[-1] += f" raised {error!r}"
            raise


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result
