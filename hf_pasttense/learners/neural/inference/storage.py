"""A network's files: saving and loading them, registering them with transformers, and the remote code of an upload."""

import ast
import json
import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.pipelines import PIPELINE_REGISTRY
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_NAME

from hf_pasttense.data.lexicons import pronunciation
from hf_pasttense.data.lexicons.snapshot import LEXICON_FILE
from hf_pasttense.errors import InputError
from hf_pasttense.io.stored import DamagedFileError, read_json
from hf_pasttense.io.text import write_atomically
from hf_pasttense.learners.neural.inference.network import Network
from hf_pasttense.learners.neural.inference.pipeline import TASK, PastTensePipeline
from hf_pasttense.learners.neural.models.lstm import PastTenseLstmModel
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.learners.neural.models.transformer import PastTenseCopyModel, PastTenseModel
from hf_pasttense.learners.runtime import NO_REMOTE_CODE, hide_progress_bars, select_device

PACKAGE = "hf_pasttense"
MODEL_CLASSES = {
    model_class.config_class.model_type: model_class
    for model_class in (PastTenseModel, PastTenseCopyModel, PastTenseLstmModel)
}


class PipelineWithDictionary(PastTensePipeline):
    """The pipeline where this package is installed, which can also look up the pronunciation of a spelling."""

    dictionary = pronunciation

    def save_pretrained(self, save_directory: str | Path, **kwargs: Any) -> None:
        # The base class would mark the directory as needing remote code.
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)
        write_atomically(Path(save_directory, LEXICON_FILE), self.inflector.snapshot.to_json())


def register_models() -> None:
    """Register the networks with the Auto classes, and the task with `pipeline`."""
    for model_class in MODEL_CLASSES.values():
        config_class = model_class.config_class
        AutoConfig.register(config_class.model_type, config_class)
        AutoModelForSeq2SeqLM.register(config_class, model_class)
        AutoTokenizer.register(config_class, PastTenseTokenizer)
    PIPELINE_REGISTRY.register_pipeline(TASK, PipelineWithDictionary, pt_model=AutoModelForSeq2SeqLM, type="text")


def save_network(network: Network, directory: Path) -> None:
    """Write the model and the tokenizer of `network` to `directory`."""
    try:
        with hide_progress_bars():
            network.model.save_pretrained(directory)
        network.tokenizer.save_pretrained(directory)
    except Exception as error:  # tokenizers reports a full disk as a plain `Exception`
        name = SAFE_WEIGHTS_NAME if isinstance(error, SafetensorError) else "the network's files"
        raise InputError(f"Cannot write {name} in {directory}: {error}") from error
    # safetensors makes its file readable only by the owner, which excludes colleagues in a shared directory.
    shutil.copymode(directory / CONFIG_NAME, directory / SAFE_WEIGHTS_NAME)


def load_network(directory: Path, device: str | None) -> Network:
    """Load the network in `directory` onto `device`, without running any code that came with it."""
    try:
        with hide_progress_bars():
            # Not memory-mapped, because Windows can neither move nor replace a mapped file.
            model = AutoModelForSeq2SeqLM.from_pretrained(directory, disable_mmap=True, **NO_REMOTE_CODE)
        tokenizer = PastTenseTokenizer.from_pretrained(directory)
    except SafetensorError as error:
        raise DamagedFileError(directory / SAFE_WEIGHTS_NAME, error) from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the model in {directory}: {error}") from error
    return Network(model.to(select_device(device)), tokenizer)


def add_remote_code(directory: Path) -> None:
    """Copy the modules that the pipeline needs into `directory`, and name their classes in its configs."""
    model_class = MODEL_CLASSES[read_json(directory / CONFIG_NAME)["model_type"]]
    classes = (model_class.config_class, model_class, PastTenseTokenizer, PastTensePipeline)
    pending, copied = [remote_class.__module__ for remote_class in classes], set()
    while pending:
        module = pending.pop()
        if module not in copied:
            copied.add(module)
            source, imports = rewrite_imports(Path(str(import_module(module).__file__)).read_text(encoding="utf-8"))
            with (directory / f"{flatten_module_name(module)}.py").open("x", encoding="utf-8") as file:
                file.write(source)
            pending += imports
    config, model, tokenizer, pipeline = (
        f"{flatten_module_name(remote_class.__module__)}.{remote_class.__name__}" for remote_class in classes
    )
    _update_json(
        directory / CONFIG_NAME,
        auto_map={"AutoConfig": config, "AutoModelForSeq2SeqLM": model},
        custom_pipelines={TASK: {"impl": pipeline, "pt": ["AutoModelForSeq2SeqLM"], "type": "text"}},
    )
    _update_json(directory / "tokenizer_config.json", auto_map={"AutoTokenizer": [None, tokenizer]})


def flatten_module_name(module: str) -> str:
    """Return a unique file stem for `module`, because transformers loads remote code from one directory."""
    return module.removeprefix(f"{PACKAGE}.").replace(".", "__")


def rewrite_imports(source: str) -> tuple[str, list[str]]:
    """Return `source` with its imports from this package made relative, and the names of the imported modules."""
    lines, modules = source.split("\n"), []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(PACKAGE):
            if hasattr(import_module(node.module), "__path__"):
                raise ImportError(f"Remote code can import only from modules, and {node.module} is a package.")
            relative_name = f".{flatten_module_name(node.module)}"
            lines[node.lineno - 1] = lines[node.lineno - 1].replace(node.module, relative_name, 1)
            modules.append(node.module)
        elif isinstance(node, ast.Import) and any(alias.name.startswith(PACKAGE) for alias in node.names):
            raise ImportError(f"Remote code must import with `from {PACKAGE}.… import`.")
    return "\n".join(lines), modules


def _update_json(path: Path, **entries: object) -> None:
    write_atomically(path, json.dumps(read_json(path) | entries, indent=2) + "\n")
