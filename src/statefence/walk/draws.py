"""Runs Hypothesis so that one seed gives one run, whatever profile the project has loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from unittest.mock import patch

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.internal.conjecture import engine, providers
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from platformdirs import user_cache_path

SHRINKING_SECONDS = 10


def derive(*parts: object) -> int:
    """A seed for one part of a run."""
    return int.from_bytes(sha256(repr(parts).encode()).digest()[:8])


def settings(examples: int, rules: int = 50, *, shrink: bool = False) -> hypothesis.settings:
    return hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        stateful_step_count=rules,
        phases=(Phase.generate, Phase.shrink) if shrink else (Phase.generate,),
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        print_blob=False,
        verbosity=Verbosity.normal if shrink else Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )


def run_machine(machine: Callable[[], RuleBasedStateMachine], seed: int, chosen: hypothesis.settings) -> None:
    def factory() -> RuleBasedStateMachine:
        return machine()

    run_state_machine_as_test(hypothesis.seed(seed)(factory), settings=chosen)  # type: ignore[arg-type]


@contextmanager
def contained() -> Iterator[None]:
    """Hypothesis draws constants from whichever modules are loaded, which would make a seed mean different runs."""
    home = storage_directory(intent_to_write=False).path
    set_hypothesis_home_dir(user_cache_path("statefence") / "hypothesis")
    providers.CONSTANTS_CACHE.cache.clear()
    try:
        with (
            patch.object(providers, "_get_local_constants", providers.Constants, create=True),  # type: ignore[attr-defined]
            patch.object(engine, "MAX_SHRINKING_SECONDS", SHRINKING_SECONDS, create=True),
        ):
            yield
    finally:
        set_hypothesis_home_dir(home)
