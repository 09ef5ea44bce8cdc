"""`push` and `push_data`: the upload of a run or a lexicon, without private settings, words or files."""

import logging
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import CardData, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import get_session, hf_raise_for_status, validate_repo_id

from hf_pasttense.data.lexicons.axes import CONDITIONS
from hf_pasttense.data.lexicons.export import write_dataset
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.named_sources import OPEN_SOURCES
from hf_pasttense.data.lexicons.open_lexicon import OPEN_LICENSE
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.output_directory import list_files
from hf_pasttense.io.sources import LEXICON_CONFIG, FilePath, Source, is_hub_id, translate_hub_errors
from hf_pasttense.io.stored import FORMAT_VERSION
from hf_pasttense.io.text import translate_write_errors
from hf_pasttense.learners.registry import (
    LearnerFacts,
    find_installed_learner,
    list_built_in_files,
    load_built_in_learners,
)
from hf_pasttense.publishing.model_card import build_model_card
from hf_pasttense.publishing.unlicensed import refuse_unlicensed_rows, refuse_unlicensed_source
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.record import WORDS_FILE, RunRecord

logger = logging.getLogger(__name__)

LOGIN_ADVICE = "Run `hf auth login`, or set HF_TOKEN."
WRITE_ROLES = ("admin", "write", "contributor")


class Repository:
    """A Hub repository whose name, token, licence and visibility are validated. Only `upload` creates it.

    `public_flag` is the option that an error recommends if the repository is public and `public` is False.
    """

    def __init__(
        self,
        name: str,
        repo_type: str,
        token: str | None,
        public: bool,
        license: str | None,
        public_flag: str = "--public",
    ) -> None:
        if public and license in (None, "", "unknown"):
            raise InputError(f"A public {repo_type} needs a licence, such as --license cc-by-4.0.")
        if not (token or get_token()):
            raise InputError(f"Pushing to the Hub needs a token. {LOGIN_ADVICE}")
        self.api = HfApi(token=token)
        self.repo_type = repo_type
        self.public = public
        self.license = license
        self.public_flag = public_flag
        with translate_hub_errors(f"Cannot push to {name}"):
            validate_repo_id(name)
            user = self.api.whoami()
            self.name = name if "/" in name else f"{user['name']}/{name}"
            if not _has_write_access(user, self.name):
                raise InputError(f"Pushing to {self.name} needs a token that may write there. {LOGIN_ADVICE}")
            is_private = self._check_visibility()
            if is_private and public:
                logger.warning(
                    f"{self.name} is private, and stays so until you change that in its settings on the Hub."
                )
            if license:
                self._check_license()

    def upload(self, upload_dir: Path, delete_patterns: Sequence[str]) -> str:
        """Commit the files of `upload_dir`, delete other files that match `delete_patterns`, and return the URL."""
        with translate_hub_errors(f"The upload to {self.name} failed"):
            url = self.api.create_repo(self.name, repo_type=self.repo_type, private=not self.public, exist_ok=True)
            self._check_visibility()  # it may have changed during training
            self.api.upload_folder(
                repo_id=self.name,
                repo_type=self.repo_type,
                folder_path=upload_dir,
                delete_patterns=list(delete_patterns),
                commit_message="Upload with hf-pasttense",
            )
        return str(url)

    def _check_license(self) -> None:
        """Validate `license` on the Hub. `RepoCard.validate` does not always use the configured endpoint."""
        card = f"---\n{CardData(license=self.license).to_yaml()}\n---\n"
        response = get_session().post(
            f"{self.api.endpoint}/api/validate-yaml", json={"content": card, "repoType": self.repo_type}
        )
        if response.status_code == HTTPStatus.BAD_REQUEST:
            reason = " ".join(error["message"] for error in response.json().get("errors", ()))
            raise InputError(
                f"The Hub does not take the licence {self.license!r}. Its ids are lower-case, as in cc-by-4.0. {reason}"
            )
        hf_raise_for_status(response)

    def _check_visibility(self) -> bool:
        """Return True if the repository exists and is private. Raise if it is public and `public` is False."""
        try:
            is_private = self.api.repo_info(self.name, repo_type=self.repo_type).private
        except RepositoryNotFoundError:
            return False
        if not is_private and not self.public:
            raise InputError(f"{self.name} is public. To publish there for all to see, add {self.public_flag}.")
        return bool(is_private)


def push(
    model: FilePath,
    repo: str,
    *,
    public: bool = False,
    with_lexicon: bool = False,
    license: str | None = None,
    token: str | None = None,
) -> str:
    """Upload a run's learner, figures and model card to the Hub.

    Args:
        model: A run directory or a Hub id.
        repo: The repository, as NAME or OWNER/NAME.
        public: Create a public repository, or permit an existing one. This requires a licence.
        with_lexicon: Include the words of a user's lexicon. Those of an open lexicon are always included.
        license: The Hub's id of the licence, such as "cc-by-4.0".
        token: A Hub token with write access. The default is the stored token.

    Returns:
        The URL of the repository.
    """
    run_dir = RunDirectory.open(model)
    is_open = _has_open_lexicon(run_dir.results)
    check_push_allowed(run_dir.learner, is_open, with_lexicon)
    if with_lexicon and not is_open:
        refuse_unlicensed_rows(run_dir.results.data.name, pd.DataFrame(run_dir.snapshot.columns))
    repository = open_model_repository(repo, token, public, license, is_open)
    return push_run(run_dir, repository, with_lexicon, is_downloaded=is_hub_id(model))


def push_data(
    data: Source,
    repo: str,
    *,
    public: bool = False,
    license: str | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
    token: str | None = None,
) -> str:
    """Upload a lexicon to the Hub as a dataset.

    Args:
        data, columns, language, notation: The lexicon and how to read it, as for `train`.
        repo, public, license, token: As for `push`.

    Returns:
        The URL of the repository.
    """
    refuse_unlicensed_source(data)
    lexicon = load_lexicon(data, columns=columns, language=language, notation=notation)
    if not lexicon.is_open:
        refuse_unlicensed_rows(lexicon.name, lexicon.verbs)
    elif license:
        raise InputError("The open lexicon keeps its own licence. Leave out --license.")
    repository = Repository(repo, "dataset", token, public, OPEN_LICENSE if lexicon.is_open else license)
    with tempfile.TemporaryDirectory() as upload_dir:
        write_dataset(lexicon, Path(upload_dir), location=repository.name, license=license)
        delete_patterns = [f"{config}/*.parquet" for config in (*CONDITIONS, LEXICON_CONFIG)]
        return repository.upload(Path(upload_dir), delete_patterns)


def check_push_allowed(learner: LearnerFacts, is_open: bool, with_lexicon: bool) -> None:
    """Raise `InputError` if `learner` stores words, unless their lexicon `is_open` or `with_lexicon` is set."""
    if learner.stores_words and not with_lexicon and not is_open:
        raise InputError(
            f"The learner {learner.name!r} stores the words that it was trained on, or parts of them. If you may share "
            "these, train first, and then use `pasttense push --with_lexicon`."
        )


def open_model_repository(
    name: str, token: str | None, public: bool, license: str | None, is_open: bool, public_flag: str = "--public"
) -> Repository:
    """Return the validated model repository `name`. If the lexicon `is_open`, `license` defaults to its licence."""
    default_license = OPEN_LICENSE if is_open else None
    return Repository(name, "model", token, public, license or default_license, public_flag)


def push_run(
    run_dir: RunDirectory, repository: Repository, with_lexicon: bool = False, is_downloaded: bool = False
) -> str:
    """Upload a redacted copy of `run_dir` to `repository`, and return the URL. A Hub run `is_downloaded`."""
    run_dir.check_learner_files()
    recipe = _remove_private_settings(run_dir.results.recipe)
    results = run_dir.results.model_copy(update={"recipe": recipe, "format_version": FORMAT_VERSION})
    is_open = _has_open_lexicon(results)
    snapshot = run_dir.snapshot if is_open or with_lexicon else run_dir.snapshot.without_words()
    with tempfile.TemporaryDirectory() as directory:
        upload_dir = Path(directory)
        with translate_write_errors(upload_dir):
            for name in _list_learner_files(run_dir, is_downloaded):
                (upload_dir / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(run_dir.path / name, upload_dir / name)
        installed_entry = find_installed_learner(results.learner.name) if results.learner.library else None
        if installed_entry:
            installed_entry.learner_class.add_to_upload(upload_dir)
        for entry in load_built_in_learners():  # a user's subclass writes the files of its base class
            results.recipe.update(entry.learner_class.redact_upload(upload_dir))
        card = build_model_card(results, snapshot, repository.name, repository.license, is_open)
        RunDirectory(upload_dir).save(results, snapshot, card)
        return repository.upload(upload_dir, delete_patterns=[*list_built_in_files(), WORDS_FILE, "member-*/*"])


def _list_learner_files(run_dir: RunDirectory, is_downloaded: bool) -> list[str]:
    """Return the relative paths of the learner's files, without any that a user added to its subdirectories."""
    owned_files = run_dir.list_owned_files()
    upload_files = []
    for name in run_dir.learner.files:
        if not (run_dir.path / name).is_dir():
            upload_files.append(name)
            continue
        paths = {f"{name}/{file}" for file in list_files(run_dir.path / name)}
        owned_paths = paths if is_downloaded else paths & owned_files
        if paths and not owned_paths:
            raise InputError(f"The run has no record of the files in {run_dir.path / name}. Train it again to push it.")
        for path in sorted(paths - owned_paths):
            logger.warning(f"{path} is not uploaded, because the run has no record of writing it.")
        upload_files += sorted(owned_paths)
    return upload_files


def _has_open_lexicon(results: RunRecord) -> bool:
    """Return True if the run was trained on an open lexicon. Hashes are compared, as a user's file has any name."""
    name = results.data.name if results.data.name in OPEN_SOURCES else "open"
    return results.data.sha256 == _compute_lexicon_sha256(name)


@cache
def _compute_lexicon_sha256(name: str) -> str:
    return load_lexicon(name).sha256


def _remove_private_settings(settings: Any) -> Any:
    """Return the nested `settings` without the keys that may hold a path or a token."""
    if isinstance(settings, list):
        return list(map(_remove_private_settings, settings))
    if not isinstance(settings, dict):
        return settings
    redacted = {key: _remove_private_settings(value) for key, value in settings.items()}
    return {key: value for key, value in redacted.items() if not _is_private_setting(key, value)}


def _is_private_setting(key: str, value: object) -> bool:
    has_path_separator = any(separator in str(value) for separator in "/\\")
    return key.startswith("hub_") or key.endswith(("_dir", "_token")) or has_path_separator


def _has_write_access(user: Mapping[str, Any], repo_id: str) -> bool:
    """Return True if the token and organizations in the `whoami` response `user` permit writing to `repo_id`."""
    owner = repo_id.partition("/")[0].lower()
    token = user.get("auth", {}).get("accessToken", {})
    roles = {org["name"].lower(): org.get("roleInOrg", "write") for org in user.get("orgs", ())}
    is_member = owner == user["name"].lower() or roles.get(owner) in WRITE_ROLES
    if token.get("role") == "read" or not is_member:
        return False
    if token.get("role") != "fineGrained":
        return True
    return any(
        "repo.write" in scope["permissions"] and scope["entity"].get("name", "").lower() in (owner, repo_id.lower())
        for scope in token.get("fineGrained", {}).get("scoped", ())
    )
