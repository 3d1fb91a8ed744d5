"""The walks that reached something new, kept from one night to the next."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from statefence.engine.run import workspace
from statefence.steps.step import Step
from statefence.steps.trace import FORMAT, dump_step, load_step
from statefence.walk.corpus import Corpus

MAX_WALKS = 1000
"""Per lifecycle."""

Walks = tuple[tuple[Step, ...], ...]


def remembered(root: Path, lifecycle: str) -> Walks:
    """It is a cache: a file that cannot be read costs only what it would have saved."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        data = json.loads((root / ".statefence/corpus" / f"{lifecycle}.json").read_bytes())
        return tuple(tuple(map(load_step, walk)) for walk in data["walks"]) if data["format"] == FORMAT else ()
    return ()


def remember(root: Path, corpora: Mapping[str, Corpus], unread: Mapping[str, Walks]) -> None:
    """`unread` are earlier walks that this night had no time for."""
    with suppress(OSError):
        folder = workspace(root) / "corpus"
        folder.mkdir(exist_ok=True)
        for lifecycle, corpus in corpora.items():
            walks = list(dict.fromkeys([*(way.steps for way in corpus.ways.values()), *unread.get(lifecycle, ())]))
            on_the_way = {walk[:length] for walk in walks for length in range(len(walk))}
            kept = [list(map(dump_step, walk)) for walk in walks if walk and walk not in on_the_way][:MAX_WALKS]
            draft = folder / f".{lifecycle}.{os.getpid()}"
            draft.write_text(json.dumps({"format": FORMAT, "walks": kept}))
            draft.replace(folder / f"{lifecycle}.json")
