"""The argument parser and the entry point. Heavy libraries are imported only when a command runs."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from hf_pasttense import GC_THRESHOLD
from hf_pasttense.cli import commands
from hf_pasttense.errors import InputError

DATA_HELP = "open (the default), ma-gao-2022, an experiment's lexicon, a file with lemma and form columns, or a Hub id"
MODEL_HELP = "a run directory or a Hub id"
WORD_HELP = "spelling (walk) or IPA between slashes (/splɪŋ/)"
# Name -> (metavar, help). Those that the user gives are passed to the public function as keyword arguments.
SETTING_FLAGS = {
    "dev": ("FILE", "dev words (default: the data's split column, or a tenth of its lemmas)"),
    "test": ("FILE", "test words, in place of the data's own"),
    "columns": ("NAMES", "columns by heading or number, as in lemma=Stamm,form=2,features=person+number"),
    "language": ("CODE", "of the words, such as en or de (default: English if they clearly are, otherwise none)"),
    "notation": ("NAME", "of the words: ipa, spelling, disc, arpabet or xsampa; the last three become IPA"),
    "wugs": ("NAME|FILE", "an experiment: see `pasttense experiments` (default: albright-hayes-2003)"),
    "wug_columns": ("NAMES", "as --columns, for the nonce forms"),
    "task": ("NAME", "rating, production or choice, where an experiment's columns leave that open"),
    "features": ("TAGS", "features for the words that come without any, such as NEUT"),
    "by": ("COLUMN", "of the experiment, within whose values forms are compared; or groups of participants"),
    "where": ("EXPR", 'keep the rows that match, as in task=wug, "rt>200" or "participant!=17"'),
    "missing": ("CODES", "that stand for a missing response, as in --missing=-99,999"),
    "cluster": ("COLUMN", "of the experiment, whose values the intervals resample in place of the stems"),
    "control": ("NAME", "more controls for rho_controlled: a column, phonotactics, or one of the MODELs"),
}
LIST_FLAGS = ("where", "control")
OPTION_FLAGS: dict[str, dict[str, Any]] = {
    "learner": {"action": "append", "metavar": "FILE.py:CLASS", "help": "yours, if the run is of one"},
    "json": {"action": "store_true", "help": "print JSON"},
}
INTERRUPTED_EXIT_CODE = 130


class JoinValuesAction(argparse.Action):
    """Joins the values of a repeated flag with commas."""

    def __call__(self, _: object, namespace: argparse.Namespace, value: object, __: object = None) -> None:
        setattr(namespace, self.dest, ",".join(filter(None, [getattr(namespace, self.dest), str(value)])))


def run(*command: str) -> NoReturn:
    """Run the process's arguments, after the subcommand `command` if one is given, and exit."""
    gc.set_threshold(GC_THRESHOLD)
    exit_code = main([*command, *sys.argv[1:]])
    gc.freeze()
    sys.exit(exit_code)


def main(argv: Sequence[str]) -> int:
    """Run the command in `argv`, and return its exit code. Invalid input is reported without a traceback."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    for library in ("HUB", "DATASETS"):
        os.environ.setdefault(f"HF_{library}_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("hf_pasttense")
    handler = logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        args = parse_arguments(argv)
        args.handler(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"pasttense: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pasttense: interrupted", file=sys.stderr)
        return INTERRUPTED_EXIT_CODE
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:  # from a library, or from stdout on a full disk
        print(f"pasttense: {error.filename or 'the output'}: {error.strerror or error}", file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Parse `argv`. The result has the command's `handler`, and the keyword arguments for it in `settings`."""
    parser = build_parser()
    args, extra_args = parser.parse_known_args(argv or ["--help"])
    args.settings = {name: getattr(args, name) for name in args.setting_flags if getattr(args, name) is not None}
    if args.handler in (commands.run_train, commands.run_study):
        args.settings |= parse_flags(extra_args)
    elif args.handler is commands.run_inflect and not any(arg.startswith("-") for arg in extra_args):
        args.verbs += extra_args  # verbs that follow a flag
    elif extra_args:
        parser.error(f"unrecognized arguments: {' '.join(extra_args)}")
    return args


def parse_flags(argv: Sequence[str]) -> dict[str, object]:
    """Parse `--key value`, `--key=value`, `--switch` and `--no_switch`. The recipe validates names and types."""
    values_by_name: dict[str, list[str]] = {}
    previous_columns: dict[str, list[str]] = {}  # the values of a repeated columns flag are joined
    for arg in argv:
        if arg.startswith("--"):
            name, *values = arg[2:].split("=", 1)
            name = name.replace("-", "_")
            if name.endswith("columns"):
                previous_columns.setdefault(name, []).extend(values_by_name.get(name, []))
            values_by_name[name] = values
        elif values_by_name:
            values.append(arg)
        else:
            raise InputError(f"Expected a flag, such as --seed, but found {arg!r}.")

    settings: dict[str, object] = {}
    for name, values in values_by_name.items():
        if values:
            joined_values = [",".join([*previous_columns.get(name, []), value]) for value in values]
            settings[name] = joined_values[0] if len(joined_values) == 1 else joined_values
        else:
            settings[name.removeprefix("no_")] = not name.startswith("no_")
    return settings


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="pasttense", description="Do neural networks inflect words the way people do?"
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_train_command(subparsers)
    _add_inference_commands(subparsers)
    _add_comparison_commands(subparsers)
    _add_study_commands(subparsers)

    push = _add_command(subparsers, "push", commands.run_push, "publish a model on the Hugging Face Hub")
    push.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    push.add_argument("--with_lexicon", action="store_true", help="include your own lexicon's words")
    _add_repository_arguments(push)

    _add_command(subparsers, "recipes", commands.run_recipes, "list the recipes")
    _add_data_commands(subparsers)
    return parser


def _add_command(
    subparsers: Any,
    name: str,
    handler: Callable[[argparse.Namespace], None] | None,
    summary: str,
    flags: str = "",
    epilog: str | None = None,
) -> argparse.ArgumentParser:
    """Add the command `name`. `flags` are space-separated keys of `OPTION_FLAGS` and `SETTING_FLAGS`."""
    parser = subparsers.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)
    parser.set_defaults(handler=handler, setting_flags=[flag for flag in flags.split() if flag in SETTING_FLAGS])
    for flag in flags.split():
        if flag in OPTION_FLAGS:
            parser.add_argument(f"--{flag}", **OPTION_FLAGS[flag])
        else:
            metavar, help_text = SETTING_FLAGS[flag]
            options: dict[str, Any] = {"action": JoinValuesAction if flag.endswith(("columns", "missing")) else "store"}
            if flag in LIST_FLAGS:
                options = {"action": "extend", "nargs": "+"}
            parser.add_argument(f"--{flag}", metavar=metavar, help=help_text, **options)
    return parser


def _add_train_command(subparsers: Any) -> None:
    flags = "dev test columns language notation wugs wug_columns task missing features"
    epilog = (
        "Any key of a recipe is a flag too, and so are the Seq2SeqTrainingArguments: for example "
        "--seed 88, --max_steps 500, --dropout 0.2, --dev_split lemma, --bf16 false."
    )
    train = _add_command(subparsers, "train", commands.run_train, "train, save and evaluate a model", flags, epilog)
    recipe_help = "see `pasttense recipes`; or a learner of your own, as FILE.py:CLASS"
    train.add_argument("--recipe", required=True, metavar="NAME|FILE.yaml", help=recipe_help)
    train.add_argument("--data", default="open", metavar="NAME|FILE", help=DATA_HELP)
    train.add_argument("--output_dir", metavar="DIR", help="default: runs/RECIPE-DATA-seedN")
    train.add_argument("--overwrite_output_dir", action="store_true", help="replace a finished run")
    push_help = "as `push`, when the run ends; name the repository with --hub_model_id, and any --license"
    train.add_argument("--push_to_hub", nargs="?", const=True, default=False, metavar="BOOL", help=push_help)


def _add_inference_commands(subparsers: Any) -> None:
    pool_help = f"{MODEL_HELP}; several make a pool"

    summary = "show the likeliest forms of words"
    inflect = _add_command(subparsers, "inflect", commands.run_inflect, summary, "learner json features columns")
    inflect.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    inflect.add_argument("verbs", nargs="*", metavar="VERB", help=WORD_HELP)
    inflect.add_argument("--file", help="one verb on each line, or a table with a lemma column")
    inflect.add_argument("--top", type=int, default=5, help="forms for each verb (default: 5)")

    summary = "print a table as CSV, with the probability of each form"
    score = _add_command(subparsers, "score", commands.run_score, summary, "learner features columns")
    score.add_argument("model", nargs="+", metavar="MODEL", help=pool_help)
    score.add_argument("file", metavar="FILE", help="a table with lemma and form columns, in the model's symbols")

    flags = "learner json test columns wugs wug_columns task missing features"
    evaluate = _add_command(subparsers, "evaluate", commands.run_evaluate, "measure accuracy and fit to people", flags)
    evaluate.add_argument("model", nargs="+", metavar="MODEL", help=pool_help)
    evaluate.add_argument("--estimator", default="exact", help="exact (the default), top_k or n_best")

    summary = "show why a model inflects a word as it does"
    explain = _add_command(subparsers, "explain", commands.run_explain, summary, "learner json features")
    explain.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    explain.add_argument("verb", metavar="WORD", help=WORD_HELP)
    explain.add_argument("--top", type=int, default=3, help="forms to explain (default: 3)")

    summary = "list all that a model has learnt"
    grammar = _add_command(subparsers, "grammar", commands.run_grammar, summary, "learner json")
    grammar.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    grammar.add_argument("--output", metavar="FILE.csv", help="a new file (default: print a table)")


def _add_comparison_commands(subparsers: Any) -> None:
    _add_command(subparsers, "experiments", commands.run_experiments, "list the named experiments", "json")

    summary = "find which learner is most like people"
    flags = "learner json task by where control cluster missing columns features language notation"
    compare = _add_command(subparsers, "compare", commands.run_compare, summary, flags)
    model_help = f"{MODEL_HELP}, a table of predictions, or a recipe to train on the spot"
    compare.add_argument("model", nargs="+", metavar="MODEL", help=model_help)
    compare.add_argument("--experiment", required=True, metavar="NAME|FILE", help="see `pasttense experiments`")
    lexicon_help = "a lexicon for recipes (default: a named experiment's own)"
    compare.add_argument("--data", metavar="NAME|FILE", help=lexicon_help)
    tune_help = "select each learner's settings on some stems and score it on the others, in turn"
    compare.add_argument("--tune", action="store_true", help=tune_help)
    compare.add_argument("--output_dir", metavar="DIR", help="for a page with figures, and a CSV file of the trials")

    summary = "propose nonce stems on which models disagree, as CSV"
    stimuli = _add_command(subparsers, "stimuli", commands.run_stimuli, summary, "learner features columns")
    stimuli.add_argument("model", nargs="+", metavar="MODEL", help=MODEL_HELP)
    stimuli.add_argument("--count", type=int, default=40, help="stems (default: 40)")
    stimuli.add_argument("--seed", type=int, default=42)
    stimuli.add_argument("--output", metavar="FILE.csv", help="default: print them")
    stimuli.add_argument("--candidates", metavar="FILE", help="your stems to select from (default: generate them)")
    stimuli.add_argument("--export", metavar="FORMAT", help="jspsych for a browser experiment, or csv for its lists")
    stimuli.add_argument("--output_dir", metavar="DIR", help="for --export")

    summary = "simulate how often an experiment would identify the model that people follow"
    power = _add_command(subparsers, "power", commands.run_power, summary, "json learner features columns")
    power.add_argument("model", nargs="+", metavar="MODEL", help=MODEL_HELP)
    power.add_argument("--stimuli", required=True, metavar="FILE", help="a row for each lemma and form")
    power.add_argument("--participants", type=int, nargs="+", metavar="N", help="default: 20 40 80")
    power.add_argument("--stems", type=int, nargs="+", metavar="N", help="default: all")
    power.add_argument("--ceiling", type=float, metavar="R", help="the noise ceiling of a pilot (default: 0.8)")
    power.add_argument("--pilot_participants", type=int, metavar="N", help="in that pilot (default: 20)")
    power.add_argument("--simulations", type=int, metavar="N", help="for each row (default: 100)")
    power.add_argument("--seed", type=int, default=42)
    for parser in (stimuli, power):
        parser.add_argument("--task", metavar="NAME", help="choice (the default), rating or production")
        parser.add_argument("--data", metavar="NAME|FILE", help="the lexicon on which recipes are trained")

    summary = "try models in a browser, on this computer alone"
    demo = _add_command(subparsers, "demo", commands.run_demo, summary, "learner features")
    demo.add_argument("model", nargs="+", metavar="MODEL", help=MODEL_HELP)
    demo.add_argument("--experiment", metavar="NAME|FILE", help="default: all that suit the first model")
    demo.add_argument("--port", type=int, metavar="N", help="default: 7860, or the next that is free")


def _add_study_commands(subparsers: Any) -> None:
    epilog = (
        "Any key of a study is a flag too: for example --recipes '*_balance', --seeds 42 88, --data open. "
        "With --executor slurm, so are submitit's settings, such as --slurm_partition. "
        "--experiments narrows the benchmark, and --add joins a recipe or FILE.py:CLASS to the study's own. "
        "--tune selects settings on each experiment's dev half, and reports them on its test half."
    )
    study = _add_command(subparsers, "study", commands.run_study, "train many runs and write their report", "", epilog)
    study.add_argument("study", metavar="NAME|FILE.yaml", help="or paper, quick, rivals, curves or benchmark")
    study.add_argument("--output_dir", metavar="DIR", help="default: runs/STUDY")
    study.add_argument("--jobs", type=int, metavar="N", help="runs at once (default: one per core, as memory allows)")
    study.add_argument("--executor", default="processes", help="processes (the default), slurm, or submitit's local")
    study.add_argument("--dry_run", action="store_true", help="list the runs and estimate the time")

    report = _add_command(subparsers, "report", commands.run_report, "write the report of a study, finished or not")
    directories_help = "the report goes in the first; others add their runs"
    report.add_argument("study_dirs", nargs="+", metavar="DIR", help=directories_help)


def _add_data_commands(subparsers: Any) -> None:
    data = _add_command(subparsers, "data", None, "check, export or publish a lexicon")
    data_subparsers = data.add_subparsers(required=True, metavar="COMMAND")

    summary = "show how a lexicon or an experiment is read"
    flags = "json dev test columns language notation task by where missing cluster"
    check = _add_command(data_subparsers, "check", commands.run_data_check, summary, flags)
    check.add_argument("data", metavar="NAME|FILE", help=DATA_HELP)

    summary = "convert a table's words from spelling to IPA, through eSpeak NG"
    transcribe = _add_command(data_subparsers, "transcribe", commands.run_data_transcribe, summary, "columns")
    transcribe.add_argument("data", metavar="FILE", help="a lexicon, an experiment, or one word on each line")
    transcribe.add_argument("--language", required=True, metavar="CODE", help="such as nl, or a voice such as en-gb")
    transcribe.add_argument("--output", required=True, metavar="FILE.csv", help="a new file")

    summary = "list the forms of an experiment that a table of predictions must score, as CSV"
    forms = _add_command(data_subparsers, "forms", commands.run_data_forms, summary, "columns language task")
    forms.add_argument("experiment", metavar="NAME|FILE")
    forms.add_argument("--output", metavar="FILE.csv", help="default: print them")

    summary = "write a lexicon as a directory for datasets.load_dataset"
    export = _add_command(data_subparsers, "export", commands.run_data_export, summary, "columns language notation")
    export.add_argument("data", metavar="NAME|FILE", help=DATA_HELP)
    export.add_argument("--output_dir", required=True, metavar="DIR")

    summary = "publish a lexicon on the Hugging Face Hub"
    push = _add_command(data_subparsers, "push", commands.run_data_push, summary, "columns language notation")
    push.add_argument("data", metavar="NAME|FILE", help=DATA_HELP)
    _add_repository_arguments(push)


def _add_repository_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="REPO", help="NAME or OWNER/NAME")
    public_help = "needed for a public repository, new or not; needs a licence"
    parser.add_argument("--public", action="store_true", help=public_help)
    parser.add_argument("--license", metavar="ID", help="for the card, such as cc-by-4.0")
