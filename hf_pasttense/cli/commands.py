"""The command handlers. Each calls one public function with the parsed `args`, and prints its result."""

import json
import sys
import textwrap
from argparse import Namespace
from pathlib import Path

import hf_pasttense
from hf_pasttense import Record
from hf_pasttense.cli import text
from hf_pasttense.errors import InputError
from hf_pasttense.io.tables import read_word_list
from hf_pasttense.io.text import write_csv
from hf_pasttense.reporting.table import LINE_WIDTH, ResultTable


def run_train(args: Namespace) -> None:
    result = hf_pasttense.train(
        args.recipe,
        args.data,
        args.output_dir,
        overwrite_output_dir=args.overwrite_output_dir,
        push_to_hub=args.push_to_hub,
        **args.settings,
    )
    if result:  # a distributed launch returns it in the main process only
        print(text.format_training(result))


def run_inflect(args: Namespace) -> None:
    verbs = args.verbs + (read_word_list(args.file, args.columns) if args.file else [])
    if not verbs:
        raise InputError("Give a verb, such as walk or /splɪŋ/, or a --file of them.")
    results = hf_pasttense.inflect(args.model, verbs, args.top, args.features or "", args.learner)
    if args.json:  # one verb on each line
        print("[\n" + ",\n".join(json.dumps(result, ensure_ascii=False) for result in results) + "\n]")
    else:
        print("\n\n".join(map(text.format_inflection, results)))
    if errors := [result["error"] for result in results if "error" in result]:
        raise InputError(errors[0])


def run_score(args: Namespace) -> None:
    _print_csv(hf_pasttense.score(args.model, args.file, learner=args.learner, **args.settings))


def run_evaluate(args: Namespace) -> None:
    result = hf_pasttense.evaluate(args.model, estimator=args.estimator, learner=args.learner, **args.settings)
    print(_format_json(result) if args.json else text.format_evaluation(result))


def run_explain(args: Namespace) -> None:
    result = hf_pasttense.explain(args.model, args.verb, args.top, args.features or "", args.learner)
    if args.json:
        print(_format_json(result))
        return
    tables = [ResultTable(**evidence).to_text() for evidence in result["evidence"]]
    print(text.format_inflection(result), *tables or ["This learner has no `explain`."], sep="\n\n")


def run_grammar(args: Namespace) -> None:
    table = hf_pasttense.grammar(args.model, args.output, args.learner)
    if args.output:
        print(f"Saved in {args.output}")
    else:
        print(_format_json(table) if args.json else ResultTable(**table).to_text())


def run_experiments(args: Namespace) -> None:
    experiments = hf_pasttense.list_experiments()
    print(_format_json(experiments) if args.json else text.format_experiments(experiments))


def run_compare(args: Namespace) -> None:
    result = hf_pasttense.compare(
        args.model,
        args.experiment,
        args.output_dir,
        data=args.data,
        learner=args.learner,
        tune=args.tune,
        **args.settings,
    )
    if args.output_dir and result.get("licence_notice"):
        print(textwrap.fill(result["licence_notice"], LINE_WIDTH), file=sys.stderr)
    print(_format_json(result) if args.json else text.format_comparison(result, has_report=bool(args.output_dir)))


def run_stimuli(args: Namespace) -> None:
    names = ("candidates", "export", "output_dir", "task", "seed", "data", "learner")
    options = {name: getattr(args, name) for name in names}
    rows = hf_pasttense.stimuli(args.model, args.count, args.output, **options, **args.settings)
    if paths := list(filter(None, [args.output, args.output_dir])):
        print(f"Saved in {' and '.join(paths)}")
    else:
        _print_csv(rows)


def run_power(args: Namespace) -> None:
    names = ("participants", "stems", "ceiling", "pilot_participants", "simulations", "task", "seed", "data", "learner")
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    result = hf_pasttense.power(args.model, args.stimuli, **options, **args.settings)
    print(_format_json(result) if args.json else text.format_power(result))


def run_data_forms(args: Namespace) -> None:
    rows = hf_pasttense.list_forms(args.experiment, args.output, **args.settings)
    if args.output:
        print(f"Saved in {args.output}")
    else:
        _print_csv(rows)


def run_demo(args: Namespace) -> None:
    hf_pasttense.demo(args.model, args.port, experiment=args.experiment, learner=args.learner, **args.settings)


def run_study(args: Namespace) -> None:
    output_dir = args.output_dir or Path("runs", Path(args.study).stem)
    if args.dry_run:
        settings = {key: value for key, value in args.settings.items() if not key.startswith("slurm_")}
        print(text.format_estimate(hf_pasttense.estimate_study(args.study, output_dir, args.jobs, **settings)))
        return
    result = hf_pasttense.run_study(args.study, output_dir, args.jobs, args.executor, **args.settings)
    print(", ".join(f"{len(result[status])} {status}" for status in ("trained", "reused", "failed")))
    if result["evaluated"]:
        print(f"{len(result['evaluated'])} of the reused runs met a new experiment")
    print(f"Report: {result['report']}")
    if result["failed"]:
        lines = ["These runs failed; the same command tries them again:", *result["failed"].values()]
        raise InputError("\n  ".join(lines))


def run_report(args: Namespace) -> None:
    print(f"Report: {hf_pasttense.report(*args.study_dirs)}")


def run_push(args: Namespace) -> None:
    url = hf_pasttense.push(
        args.model, args.repo, public=args.public, with_lexicon=args.with_lexicon, license=args.license
    )
    print(f"Pushed to {url}")


def run_recipes(_: Namespace) -> None:
    print(text.format_recipes(hf_pasttense.list_recipes().values()))


def run_data_check(args: Namespace) -> None:
    result = hf_pasttense.check_data(args.data, **args.settings)
    print(_format_json(result) if args.json else text.format_data_check(result))


def run_data_transcribe(args: Namespace) -> None:
    rows = hf_pasttense.transcribe(args.data, args.language, args.output, **args.settings)
    sources = [row["pronunciation_source"] for row in rows]
    print(f"Saved in {args.output}. Check the rows that are marked 'guess' ({sources.count('guess'):,}).")
    if refused_count := sources.count("refused"):
        raise InputError(f"Fill in the IPA of the rows that are marked 'refused' ({refused_count:,}), or delete them.")


def run_data_export(args: Namespace) -> None:
    print(f"Saved in {hf_pasttense.export_data(args.data, args.output_dir, **args.settings)}")


def run_data_push(args: Namespace) -> None:
    url = hf_pasttense.push_data(args.data, args.repo, public=args.public, license=args.license, **args.settings)
    print(f"Pushed to {url}")


def _format_json(result: Record) -> str:
    return json.dumps(result, ensure_ascii=False, indent=2)


def _print_csv(rows: list[Record]) -> None:
    write_csv(sys.stdout, list(rows[0]), (list(row.values()) for row in rows))
