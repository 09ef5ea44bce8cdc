"""A learner's evidence in plain words. Its kind is recognized by its columns, so any learner may give any kind."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hf_pasttense import Record

EXAMPLE_COUNT = 3

Rows = Sequence[Record]


class Reason(NamedTuple):
    """How a kind of learner works, and why it gave one answer."""

    method: str
    explanation: str


def build_reason(tables: Sequence[Record], answer: str) -> Reason | None:
    """Return the reason for the form `answer` from the first of the evidence `tables` of a known kind, or None."""
    rows_by_table = [[dict(zip(table["columns"], row, strict=True)) for row in table["rows"]] for table in tables]
    for rows in filter(None, rows_by_table):
        for column, method, explain in EVIDENCE_KINDS:
            if column in rows[0]:
                other_rows = [row for table_rows in rows_by_table for row in table_rows]
                return Reason(method, explain(rows, other_rows, answer))
    return None


def _explain_rule(rows: Rows, all_rows: Rows, answer: str) -> str:
    rule = rows[0]
    sentence = f"Its most reliable rule for this word gives {answer}. "
    sentence += f"Of the {rule['scope']:,} known words that the rule fits, {float(rule['hits']):,.0f} follow it"
    supporting = next((row["words"] for row in all_rows if row.get("kind") == "supporting"), "")
    examples = [example for example in supporting.split(", ") if "→" in example][:EXAMPLE_COUNT]
    return f"{sentence}, such as {', '.join(examples)}." if examples else f"{sentence}."


def _explain_tolerance(rows: Rows, all_rows: Rows, answer: str) -> str:
    group = rows[-1]
    verdict = "a rule" if group["exceptions"] <= group["tolerated"] else "no rule, and it guesses from their patterns"
    return (
        f"It puts this word in a group of {group['words']:,} known words. Their commonest pattern has "
        f"{group['exceptions']:,} exceptions, and a rule may have {group['tolerated']:,}. So the group has {verdict}. "
        f"Its answer is {answer}."
    )


def _explain_neighbours(rows: Rows, all_rows: Rows, answer: str) -> str:
    examples = ", ".join(f"{row['lemma']} → {row['form']}" for row in rows[:EXAMPLE_COUNT])
    return f"The largest single votes come from {examples}. With the votes of all words added up, {answer} wins."


def _explain_recall(rows: Rows, all_rows: Rows, answer: str) -> str:
    return f"It learnt this very word, and remembers {answer}."


def _explain_constraints(rows: Rows, all_rows: Rows, answer: str) -> str:
    return f"Of the forms that it considered, {answer} does best when all its constraints are weighed together."


def _explain_network(rows: Rows, all_rows: Rows, answer: str) -> str:
    sentence = f"It has no rules to point to: {answer} is the sequence that its training made most likely."
    neighbours = [row for row in all_rows if "similarity" in row][:EXAMPLE_COUNT]
    examples = "; ".join(f"{row['lemma']} → {row['form']}" for row in neighbours)
    return f"{sentence} Inside the network, this word looks most like {examples}." if examples else sentence


def _explain_frames(rows: Rows, all_rows: Rows, answer: str) -> str:
    return f"It finds {answer} the likeliest way to continue sentences such as “{rows[0]['frame']}”"


def _explain_members(rows: Rows, all_rows: Rows, answer: str) -> str:
    return f"It combines the answers of {len(rows)} learners or groups of learners, and {answer} has the most support."


MEMBERS_METHOD = "It is a committee of several learners."
# (a column that identifies the kind of table, how such a learner works, the function that explains an answer)
EVIDENCE_KINDS: Sequence[tuple[str, str, Callable[[Rows, Rows, str], str]]] = (
    ("scope", "It finds rules in the words that it knows, and uses the most reliable one.", _explain_rule),
    ("tolerated", "It accepts a rule only if the rule has few enough exceptions.", _explain_tolerance),
    ("member", MEMBERS_METHOD, _explain_members),
    ("part", MEMBERS_METHOD, _explain_members),
    ("constraint", "It weighs constraints on what a form should look like.", _explain_constraints),
    ("symbol", "It is a neural network that writes a form one symbol at a time.", _explain_network),
    ("frame", "It has read much text, and predicts the next word of a sentence.", _explain_frames),
    ("lemma", "It works by analogy: similar words that it knows vote for their own pattern.", _explain_neighbours),
    ("share", "It remembers the words that it knows, and generalizes from them.", _explain_recall),
)
