"""The models in a suite's tla/ folder: each is a module under one configuration."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from statefence.suite.errors import Place, SuiteError, unknown
from statefence.suite.files import read_text

MAX_BYTES = 10 << 20

_KEYWORD = re.compile(
    r'"(?:[^"\\]|\\.)*"|\b(CONSTANTS?|(?:ACTION_)?CONSTRAINTS?|INVARIANTS?|PROPERTY|PROPERTIES|POSTCONDITIONS?|'
    r"INIT|NEXT|SPECIFICATION|SYMMETRY|VIEW|ALIAS|CHECK_DEADLOCK)\b"
)
_COMMENT_EDGE = re.compile(r'\(\*|\*\)|\\\*|"')
_REST = {'"': re.compile(r'(?:[^"\\\n]|\\.)*"?'), "\\*": re.compile(r".*")}
_EXPECT = re.compile(r"[\\(]\*+[ \t]*expects?[ \t]*:[ \t]*(\w*)", re.IGNORECASE)
_NAMES = r"\s+(\w+(?:\s*,\s*\w+)*)"


@dataclass(frozen=True)
class Model:
    module: Path
    config: Path
    root: Path
    sources: Mapping[str, str]
    """The text of each module in its folder."""
    sections: tuple[tuple[str, str], ...]
    """The configuration without its comments: each keyword in the singular, and its text, keyword included."""
    expects: str | None
    """The invariant that it is declared to break."""

    @property
    def name(self) -> str:
        return self.config.relative_to(self.root / "tla").with_suffix("").as_posix()

    @property
    def place(self) -> Place:
        return Place(relpath(self.config, self.root))

    @property
    def mapping_file(self) -> Path | None:
        """A mapping is written for the constants of NAME.cfg, and for the same with a fence removed."""
        path = self.module.with_suffix(".toml")
        return path if path.is_file() and (self.expects or self.config.stem == self.module.stem) else None

    def listed(self, keyword: str) -> list[str]:
        return [name for key, text in self.sections if key == keyword for name in re.findall(r"\w+", text)[1:]]

    def module_place(self, module: str, line: int | None) -> Place:
        if module not in self.sources:
            return self.place
        return Place(relpath(self.module.with_stem(module), self.root), line)

    def definition(self, name: str) -> Place:
        for module, text in self.texts().items():
            if found := re.search(rf"^[ \t]*{re.escape(name)}\s*==", text, re.MULTILINE):
                return self.module_place(module, text.count("\n", 0, found.start()) + 1)
        return self.place

    def variables(self) -> list[str]:
        return [name for text in self.texts().values() for name in _declared("VARIABLES?", text)]

    def texts(self) -> dict[str, str]:
        """The module and those that it extends, without comments."""
        texts: dict[str, str] = {}
        todo = [self.module.stem]
        while todo:
            if (module := todo.pop()) in self.sources and module not in texts:
                source = self.sources[module]
                header = re.search(r"-{4,}\s*MODULE", source)
                start = header.start() if header else 0
                body = re.split(r"={4,}", uncommented(source[start:]))[0]
                texts[module] = "\n" * source.count("\n", 0, start) + body
                todo += _declared("EXTENDS", body)
        return texts


def find_models(root: Path) -> tuple[list[Model], list[Place]]:
    """The models, and the files that look like part of one and are left out."""
    # The Toolbox keeps copies of a model, with generated modules, in NAME.toolbox.
    paths = [
        path
        for path in sorted((root / "tla").rglob("*.*"))
        if not any(part[0] == "." or part.endswith(".toolbox") for part in path.relative_to(root).parts)
    ]
    sources: dict[Path, dict[str, str]] = {}
    for path in paths:
        if path.suffix == ".tla":
            sources.setdefault(path.parent, {})[path.stem] = read_text(path, root, limit=MAX_BYTES)
    configs = {path: path.with_name(f"{path.name.partition('.')[0]}.tla") for path in paths if path.suffix == ".cfg"}
    models = [
        _model(module, config, root, sources[module.parent])
        for config, module in sorted(configs.items(), key=lambda pair: pair[0].with_suffix(""))
        if module in paths
    ]
    if not models:
        raise SuiteError(Place("tla"), "There is no model. Write tla/NAME.tla, and tla/NAME.cfg beside it.")
    for path in paths:
        if path.suffix == ".toml" and all(model.mapping_file != path for model in models):
            problem = f"This mapping has no model. Put {path.stem}.tla and {path.stem}.cfg beside it, or rename it."
            raise SuiteError(Place(relpath(path, root)), problem)
    used = {path for model in models for path in (model.module, model.config)}
    unused = [path for path in paths if path.suffix in (".tla", ".cfg") and path not in used]
    return models, [Place(relpath(path, root)) for path in unused if not _is_imported(path, sources)]


def uncommented(text: str) -> str:
    """`text` with blanks in place of its comments, so that lines and columns stay."""
    kept, position, depth = [], 0, 0
    while edge := _COMMENT_EDGE.search(text, position):
        end = edge.end()
        if not depth and edge[0] in _REST and (rest := _REST[edge[0]].match(text, end)):
            end = rest.end()
        before, token = text[position : edge.start()], text[edge.start() : end]
        kept += [_blank(before) if depth else before, token if edge[0] == '"' and not depth else _blank(token)]
        depth, position = max(0, depth + (edge[0] == "(*") - (edge[0] == "*)")), end
    # A comment that is never closed stays, for TLC to refuse.
    return text if depth else "".join(kept) + text[position:]


def _blank(text: str) -> str:
    return re.sub(r".", " ", text)


def _model(module: Path, config: Path, root: Path, sources: Mapping[str, str]) -> Model:
    text = read_text(config, root, limit=MAX_BYTES)
    expect = _EXPECT.search(text)
    model = Model(module, config, root, sources, tuple(_sections(uncommented(text))), expect[1] if expect else None)
    if expect and expect[1] not in model.listed("INVARIANT"):
        problem = f"{unknown('invariant', expect[1], model.listed('INVARIANT'))} List it under INVARIANT."
        raise SuiteError(Place(model.place.file, text.count("\n", 0, expect.start()) + 1), problem)
    return model


def _sections(text: str) -> Iterator[tuple[str, str]]:
    keyword, start = "", 0
    for found in _KEYWORD.finditer(text):
        if found[1]:
            yield keyword, text[start : found.start()]
            keyword, start = re.sub(r"(?<=[TN])S$", "", found[1].replace("IES", "Y")), found.start()
    yield keyword, text[start:]


def _declared(keyword: str, text: str) -> list[str]:
    return [name for names in re.findall(rf"\b{keyword}{_NAMES}", text) for name in re.findall(r"\w+", names)]


def _is_imported(path: Path, sources: Mapping[Path, Mapping[str, str]]) -> bool:
    texts = sources[path.parent].values() if path.suffix == ".tla" else ()
    return any(path.stem in _declared("(?:EXTENDS|INSTANCE)", uncommented(text)) for text in texts)
