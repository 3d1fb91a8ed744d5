"""The writer's contract, pointed at writers that share no code with the reference suite."""

from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from statefence.contracts import WriterContract


def hold(contract, examples=5):
    quick = settings(
        contract.TestCase.settings, max_examples=examples, derandomize=True, database=None, phases=[Phase.generate]
    )
    run_state_machine_as_test(contract, settings=quick)


class Store:
    def __init__(self):
        self.rows, self.holder, self.lapsed = [], None, False


class Swap:
    """A blue/green run in memory."""

    def __init__(self, store, context):
        self.store, self.context, self.built, self.done = store, context, [], set()
        self.lock()

    def lock(self):
        if self.store.holder and not self.store.lapsed:
            raise BlockingIOError
        self.store.holder, self.store.lapsed = self, False

    def holds(self):
        return self.store.holder is self

    def write(self, source, items):
        for item in items:
            self.built.append(item)

    def reset(self, source):
        self.built = [row for row in self.built if row[0] != source]

    def flush(self, source, outcome):
        if outcome == "success":
            self.done.add(source)

    def rows(self):
        kept = set(self.context.selected_sources()) - self.done
        return [row for row in self.built if row[0] in self.done] + [row for row in self.store.rows if row[0] in kept]

    def swap(self, rows):
        self.store.rows = rows

    def commit(self):
        if self.holds():
            self.swap(self.rows())
            self.store.holder = None

    def abort(self, error):
        if self.holds():
            self.store.holder = None


def contract_for(run, **declared):
    class Contract(WriterContract):
        abort_keeps, drops_unselected, single_flight = "everything", True, True

        def __init__(self):
            super().__init__()
            self.store = Store()

        def writer(self):
            return self

        def open_run(self, context):
            return run(self.store, context)

        def live(self):
            return list(self.store.rows)

        def lapse_lock(self):
            self.store.lapsed = True

    return type("Declared", (Contract,), declared)


class AsyncSwap(Swap):
    async def write(self, source, items):
        super().write(source, items)

    async def commit(self):
        super().commit()


class NoReset(Swap):
    @property
    def reset(self):
        raise AttributeError


@pytest.mark.parametrize("run", [Swap, AsyncSwap, NoReset])
def test_a_right_writer_passes(run):
    hold(contract_for(run), examples=15)


def swap_in_halves(self, rows):
    self.store.rows.clear()
    self.store.rows.extend(rows)


def swallow(self, source, items):
    try:
        Swap.write(self, source, items)
    except Exception:
        return


def commit_twice(self):
    if self.store.holder in (self, None):
        self.swap(self.rows())
        self.store.holder = None


def unfenced_commit(self):
    if self.store.holder:
        self.swap(self.rows())
        self.store.holder = None


def keeping(*fates):
    """Carries forward only the datasets that were `written`, or only those that were not."""

    def rows(self):
        written = {row[0] for row in self.built}
        return [
            row for row in Swap.rows(self) if row[0] in self.done or ("written" if row[0] in written else "") in fates
        ]

    return rows


FAULTS = {
    "half a swap": {"swap": swap_in_halves},
    "was skipped": {"rows": keeping("written")},
    "failed, and was swept": {"rows": keeping("")},
    "partial output went live": {"rows": lambda self: {row[1]: row for row in Swap.rows(self) + self.built}.values()},
    "stands twice": {"swap": lambda self, rows: self.store.rows.extend(rows)},
    "just what was written": {"reset": lambda self, source: None},
    "only a commit changes": {"flush": lambda self, *args: (Swap.flush(self, *args), self.swap(self.built[:]))},
    "error was lost": {"write": swallow},
    "one of commit and abort": {"commit": commit_twice},
    "neither swap nor sweep": {"commit": unfenced_commit},
    "second run was opened": {"abort": lambda self, error: setattr(self.store, "holder", None)},
    "lock was not freed": {"abort": lambda self, error: None},
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named_by_the_first_example(message):
    with pytest.raises(AssertionError, match=message) as failure:
        hold(contract_for(type("Faulty", (Swap,), FAULTS[message])), examples=1)
    assert "open_run()" in str(failure.value)


def test_what_a_writer_declares_is_held_both_ways():
    with pytest.raises(AssertionError, match="drops_unselected is False"):
        hold(contract_for(Swap, drops_unselected=False))


@pytest.mark.parametrize(
    ("declared", "message"),
    [({"abort_keeps": "all"}, "must set abort_keeps"), ({"live": lambda self: [("a", "1", "x")]}, "start empty")],
)
def test_a_mistake_in_the_subclass_says_how_to_mend_it(declared, message):
    with pytest.raises(TypeError, match=message):
        hold(contract_for(Swap, **declared))


class ClearsOnFirstWrite:
    """No flush, no reset and nothing to commit."""

    def __init__(self, store, context):
        self.store, self.cleared = store, set()

    def write(self, source, items):
        if source not in self.cleared:
            self.cleared.add(source)
            self.store.rows = [row for row in self.store.rows if row[0] != source]
        self.store.rows += items

    def commit(self):
        pass

    def abort(self, error):
        pass


def test_a_writer_that_clears_before_it_knows_the_outcome_must_say_so():
    plain = {"abort_keeps": "unwritten", "drops_unselected": False, "single_flight": False}
    plain["lapse_lock"] = WriterContract.lapse_lock
    hold(contract_for(ClearsOnFirstWrite, replaces_on_write=True, **plain))
    with pytest.raises(AssertionError, match="lost items"):
        hold(contract_for(ClearsOnFirstWrite, **plain))


def files_contract(folder, publish, **declared):
    class Files(WriterContract):
        abort_keeps = "unwritten"

        def __init__(self):
            super().__init__()
            for path in folder.iterdir():
                path.unlink()

        def writer(self):
            return self

        def open_run(self, context):
            self.lines = {}
            return self

        def write(self, source, items):
            self.lines.setdefault(source, []).extend(" ".join(item) + "\n" for item in items)

        def flush(self, source, outcome):
            if (text := "".join(self.lines.pop(source))) and outcome == "success":
                publish(folder / f"{source}.txt", text)

        def commit(self):
            pass

        def abort(self, error):
            pass

        def live(self):
            return [line.split() for path in folder.glob("*.txt") for line in path.read_text().splitlines()]

        def leftovers(self):
            return list(folder.glob("*.tmp"))

    return type("Declared", (Files,), {"keeps_when_empty": True, **declared})


def rename(path, text):
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def test_files_that_are_renamed_into_place_pass(tmp_path):
    hold(files_contract(tmp_path, rename))


@pytest.mark.parametrize(
    ("publish", "declared", "message"),
    [
        (Path.write_text, {}, "lost items"),
        (lambda path, text: (rename(path, text), path.with_suffix(".tmp").touch()), {}, "left behind"),
        (rename, {"keeps_when_empty": False}, "just what was written"),
    ],
)
def test_faults_of_files(tmp_path, publish, declared, message):
    with pytest.raises(AssertionError, match=message):
        hold(files_contract(tmp_path, publish, **declared))


def test_a_swap_that_makes_readers_wait_neither_hangs_nor_fails(database):
    with database.connect() as conn, database.connect() as reader:
        conn.execute("create table live (source text, key text, value text)")

        class Truncates(Swap):
            def swap(self, rows):
                with conn.transaction():
                    conn.execute("truncate live")
                    conn.cursor().executemany("insert into live values (%s, %s, %s)", rows)
                super().swap(rows)

        hold(contract_for(Truncates, live=lambda self: reader.execute("select * from live")), examples=1)
        assert conn.execute("select count(*) > 0 from live").fetchone() == (True,)
