"""Resolves a learner's name to its class: a subpackage, an installed entry point, or a class in a user's file."""

import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.text import read_text
from hf_pasttense.learners import LEARNER_FILE_PATTERN
from hf_pasttense.learners.base import Learner

ENTRY_POINT_GROUP = "hf_pasttense.learners"
LearnerName = str | type[Learner]


class LearnerFacts(BaseModel):
    """The learner's metadata in `results.json`, so that model cards, reports and uploads need not import its code."""

    name: str
    description: str
    reads: str
    stores_words: bool
    gives_probabilities: bool
    is_papers_model: bool
    library: str | None
    references: list[str] = []  # keys of references.bib
    sha256: str | None = None  # of a user's source code
    files: list[Annotated[str, Field(pattern=r"^[^./\\][^/\\]*$")]]  # top-level names in the run directory


class LearnerEntry(NamedTuple):
    """A learner class with its recorded name and, unless it is built in, the hash of its source."""

    name: str  # never a full path, because results are shared
    learner_class: type[Learner]
    sha256: str | None = None

    def to_facts(self, files: Iterable[str]) -> LearnerFacts:
        """Return the metadata to record in a run whose learner saved `files`."""
        learner_class = self.learner_class
        return LearnerFacts(
            name=self.name,
            description=learner_class.description,
            reads=learner_class.reads,
            stores_words=learner_class.stores_words or not learner_class.can_save(),
            gives_probabilities=learner_class.gives_probabilities,
            is_papers_model=learner_class.is_papers_model,
            library=learner_class.library,
            references=list(learner_class.references),
            sha256=self.sha256,
            files=sorted(files),
        )


@cache
def discover_built_in_learners() -> dict[str, EntryPoint]:
    """Return the learners that the subpackages declare in `LEARNERS`, by name, without importing their classes."""
    learners = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.ispkg:
            package = f"{__package__}.{module.name}"
            for name, target in import_module(package).LEARNERS.items():
                learners[name] = EntryPoint(name, f"{package}.{target}", ENTRY_POINT_GROUP)
    return learners


def load_built_in_learners() -> list[LearnerEntry]:
    """Import and return every built-in learner."""
    return [LearnerEntry(name, entry_point.load()) for name, entry_point in discover_built_in_learners().items()]


def list_built_in_files() -> list[str]:
    """Return the names of the files that the built-in learners save."""
    return [name for entry in load_built_in_learners() for name in entry.learner_class.files]


def describe_revision(learner_class: type[Learner]) -> str | None:
    """Return the text that hashes include for the class attribute `revision`, or None if that is 0 or absent.

    A learner increments its `revision` when the same settings and words give another model, so studies retrain it.
    """
    revision = getattr(learner_class, "revision", 0)
    return f"revision {revision}" if revision else None


def find_installed_learner(name: str) -> LearnerEntry | None:
    """Return the built-in or installed learner `name`, or None. No other code runs, so `name` may be untrusted."""
    if name in discover_built_in_learners():
        return LearnerEntry(name, discover_built_in_learners()[name].load())
    entry_point = next(iter(entry_points(group=ENTRY_POINT_GROUP, name=name)), None)
    return _create_entry(name, entry_point.load()) if entry_point else None


def find_learner(name: LearnerName) -> LearnerEntry:
    """Return the learner for a class, a name or FILE.py:CLASS. The file is executed, so `name` must be trusted."""
    if not isinstance(name, str):
        return _create_entry(getattr(name, "__name__", repr(name)), name)
    if match := LEARNER_FILE_PATTERN.fullmatch(name):
        path, class_name = Path(match["file"]), match["name"]
        module = _import_source(path.resolve(), read_text(path))
        if not hasattr(module, class_name):
            raise InputError(f"{path} defines no {class_name!r}.")
        return _create_entry(f"{path.name}:{class_name}", getattr(module, class_name))
    if entry := find_installed_learner(name):
        return entry
    valid_names = [*discover_built_in_learners(), *entry_points(group=ENTRY_POINT_GROUP).names]
    error = build_unknown_name_error("learner", name, valid_names)
    raise InputError(f"{error} One of your own is named as in suffixer.py:Suffixer.")


@cache
def _import_source(path: Path, source: str) -> ModuleType:
    """Execute `source`, the content of `path`, as a new module."""
    import cloudpickle

    digest = hashlib.sha256(f"{path}{source}".encode()).hexdigest()
    module_name = f"_learner_{digest[:12]}"
    module = module_from_spec(spec_from_file_location(module_name, path))  # type: ignore[arg-type]
    sys.modules[module_name] = module
    cloudpickle.register_pickle_by_value(module)  # a worker process cannot import it by name
    sys.path.append(str(path.parent))  # so that it can import the modules in its directory
    try:
        # Compiled from the text, because cached bytecode would miss an edit within the same second.
        code = compile(source, path, "exec")
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    exec(code, vars(module))
    return module


def _create_entry(name: str, learner_class: object) -> LearnerEntry:
    """Validate a user's `learner_class`, and return it with the hash of its source."""
    if not (isinstance(learner_class, type) and issubclass(learner_class, Learner)):
        raise InputError(f"{name} is not a subclass of hf_pasttense.Learner.")
    if inspect.isabstract(learner_class):
        missing_methods = sorted(learner_class.__abstractmethods__)
        raise InputError(f"{name} lacks the method {' and the method '.join(missing_methods)}.")
    # Cached on the class, because a study's workers receive a class from a script or a notebook without its source.
    if "source_sha256" not in vars(learner_class):
        sha256 = hashlib.sha256(_read_source(learner_class)).hexdigest()
        learner_class.source_sha256 = sha256  # type: ignore[attr-defined]
    return LearnerEntry(name, learner_class, vars(learner_class)["source_sha256"])


def _read_source(learner_class: type[Learner]) -> bytes:
    """Return the file of `learner_class` or, without one, the bytecode of its methods. Stored runs record its hash."""
    file = getattr(sys.modules.get(learner_class.__module__), "__file__", None)
    if file and Path(file).is_file():
        return Path(file).read_bytes().replace(b"\r\n", b"\n")
    methods = [member for _, member in sorted(vars(learner_class).items()) if inspect.isfunction(member)]
    return repr([_serialize_code(method.__code__) for method in methods]).encode()


def _serialize_code(code: CodeType) -> list[object]:
    constants = [_serialize_code(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    return [code.co_code, code.co_names, constants]
