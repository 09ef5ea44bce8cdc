"""Every symbolic learner generalises exceptionless non-concatenative morphology to new stems."""

import logging
import random
import re
from itertools import product

import pytest
from datasets import Dataset

from hf_pasttense.learners.registry import find_learner
from hf_pasttense.morphology.change_table import ChangeTable
from hf_pasttense.morphology.pairs import Pair
from hf_pasttense.runs.recipes import load_recipe

LEARNER_NAMES = ["tolerance", "mgl", "gcm", "maxent"]
# The learners share the extraction of changes, so only tolerance is tested on every language.
COMMON_LANGUAGES = [
    "infix by the first consonant", "syllable suffix", "full copy with affixes", "templates by feature",
    "patterns and affixes by feature", "hangul",
]  # fmt: skip
MIN_ACCURACY = 0.95
TRAINING_STEM_COUNT = 120
TEST_STEM_COUNT = 40
SYMBOLS = {"C": "ptkbdgmnslrh", "V": "aiueo"}
CLOSED_SHAPES = ("CVC", "CVCVC", "CCVCVC", "CVCCVC", "CVCVCVC")
OPEN_SHAPES = ("CVCV", "CVCVCV", "CVCVCVCV")
TRILITERAL_SHAPES = ("CVCC", "CVCVC")


def build_rule(*substitutions):
    """Return a function that applies the first matching (regex, replacement). C and V are classes of segments."""

    def inflect_lemma(lemma):
        for pattern, replacement in substitutions:
            if match := re.fullmatch(pattern.replace("C", "[^aiueo]").replace("V", "[aiueo]"), lemma):
                return match.expand(replacement)
        raise ValueError(lemma)

    return inflect_lemma


ROOT = "(C)V?(C)V?(C)"
INFIX = build_rule(("(C*)(.*)", r"\1um\2"))
CV_COPY = build_rule(("(C)C?(V).*", r"\1\2\g<0>"))
# Name -> (the shapes of the stems, the rule of each feature bundle).
LANGUAGES = {
    "infix after the onset": (CLOSED_SHAPES, {"": INFIX}),
    "infix after the first segment": (CLOSED_SHAPES, {"": build_rule(("(.)(.*)", r"\1in\2"))}),
    "infix after the first vowel": (CLOSED_SHAPES, {"": build_rule(("(C*V)(.*)", r"\1ka\2"))}),
    "infix before the last vowel": (CLOSED_SHAPES, {"": build_rule(("(.*)(VC)", r"\1al\2"))}),
    "infix by the first consonant": (
        CLOSED_SHAPES,
        {"": build_rule(("([pbm]C*)(.*)", r"\1in\2"), ("(C*)(.*)", r"\1um\2"))},
    ),
    "infix or suffix by the last consonant": (
        CLOSED_SHAPES,
        {"": build_rule((".*[ptkbd]", r"\g<0>an"), ("(C*)(.*)", r"\1um\2"))},
    ),
    "CV prefix": (CLOSED_SHAPES, {"": CV_COPY}),
    "CV prefix with an optional onset": (("CVCVC", "VCVC", "CCVCV"), {"": build_rule(("(C?)C?(V).*", r"\1\2\g<0>"))}),
    "copy from the opposite edge": (CLOSED_SHAPES, {"": build_rule(("(C*VC).*", r"\g<0>\1"))}),
    "infix and replaced ending": (OPEN_SHAPES, {"": build_rule(("(C)(.*)V", r"\1um\2i"))}),
    "CVC prefix": (CLOSED_SHAPES, {"": build_rule(("(C*VC).*", r"\1\g<0>"))}),
    "disyllabic prefix": (OPEN_SHAPES, {"": build_rule(("(CVCV).*", r"\1\g<0>"))}),
    "fixed vowel and new ending": (CLOSED_SHAPES, {"": build_rule(("(C)(.*)", r"\1e\1\2ka"))}),
    "syllable suffix": (CLOSED_SHAPES + OPEN_SHAPES, {"": build_rule((".*(CVC?)", r"\g<0>\1"))}),
    "rhyme suffix": (CLOSED_SHAPES, {"": build_rule((".*(VC)", r"\g<0>\1"))}),
    "penultimate syllable": (OPEN_SHAPES, {"": build_rule(("(.*)(CV)(CV)", r"\1\2\2\3"))}),
    "full copy with affixes": (CLOSED_SHAPES + OPEN_SHAPES, {"": build_rule((".*", r"ber\g<0>-\g<0>an"))}),
    "echo word": (CLOSED_SHAPES, {"": build_rule(("C*(.*)", r"\g<0>-m\1"))}),
    "templates by feature": (
        TRILITERAL_SHAPES,
        {
            "PASS": build_rule((ROOT, r"\1u\2i\3a")),
            "IPFV": build_rule((ROOT, r"ya\1\2u\3u")),
            "CAUS": build_rule((ROOT, r"\1a\2\2a\3")),
        },
    ),
    "templates by shape": (
        (*TRILITERAL_SHAPES, "CVCCVC"),
        {"": build_rule(("(C)V(C)(C)", r"\1u\2ū\3"), (ROOT, r"a\1\2ā\3"), ("(C)V(C)(C)(V)(C)", r"\1a\2ā\3\4\5"))},
    ),
    "patterns and affixes by feature": (
        CLOSED_SHAPES,
        {
            "AGFOC": INFIX,
            "FUT": CV_COPY,
            "PFOC": build_rule((".*", r"\g<0>in")),
            "POT": build_rule((".*", r"ma\g<0>")),
            "IPFV": lambda lemma: INFIX(CV_COPY(lemma)),
        },
    ),
}


def generate_pairs(shapes, rules, seed=0):
    """Return the training pairs and the test pairs, which share no lemma."""
    generator = random.Random(seed)
    lemmas = {}
    while len(lemmas) < TRAINING_STEM_COUNT + TEST_STEM_COUNT:
        lemmas["".join(generator.choice(SYMBOLS[slot]) for slot in generator.choice(shapes))] = None
    pairs = [Pair(lemma, rule(lemma), features) for lemma in lemmas for features, rule in rules.items()]
    split_index = TRAINING_STEM_COUNT * len(rules)
    return pairs[:split_index], pairs[split_index:]


def generate_hangul_pairs():
    """Return nominatives, whose ending depends on whether the last syllable has a final consonant."""
    generator = random.Random(0)
    pairs = []
    for _ in range(TRAINING_STEM_COUNT + TEST_STEM_COUNT):
        finals = [generator.choice([0, 0, 0, 1, 4, 8, 16, 21]) for _ in range(2)]
        lemma = "".join(
            chr(0xAC00 + 28 * (21 * generator.randrange(19) + generator.choice([0, 4, 8, 13, 20])) + final)
            for final in finals
        )
        pairs.append(Pair(lemma, lemma + ("이" if finals[-1] else "가")))
    return pairs[:TRAINING_STEM_COUNT], pairs[TRAINING_STEM_COUNT:]


def fit_on_pairs(recipe_name, pairs):
    recipe_keys = dict(load_recipe(recipe_name).settings)
    learner_class = find_learner(recipe_keys.pop("learner")).learner_class
    learner = learner_class.create(learner_class.Settings(**recipe_keys), notation="spelling")
    learner.fit(Dataset.from_list([pair._asdict() | {"weight": 1.0} for pair in pairs]))
    learner.set_training_pairs(pairs)
    return learner


def compute_accuracy(learner, pairs):
    answers = learner.predict_answers([pair.stem for pair in pairs], 1)
    return sum(answer.form == pair.form for answer, pair in zip(answers, pairs, strict=True)) / len(pairs)


@pytest.mark.parametrize(
    ("name", "language"), sorted({*product(LEARNER_NAMES, COMMON_LANGUAGES), *product(["tolerance"], LANGUAGES)})
)
def test_new_stems_are_inflected_correctly_after_loading(name, language, tmp_path, caplog):
    training_pairs, test_pairs = (
        generate_pairs(*LANGUAGES[language]) if language in LANGUAGES else generate_hangul_pairs()
    )
    learner = fit_on_pairs(name, training_pairs)
    learner.save(tmp_path)
    restored = type(learner).create(learner.settings, notation="spelling").restore_from(tmp_path)
    assert compute_accuracy(restored, test_pairs) >= MIN_ACCURACY
    assert "cannot express" not in caplog.text


@pytest.mark.parametrize("language", ["templates by feature", "patterns and affixes by feature"])
def test_the_default_candidates_include_the_correct_form(language):
    training_pairs, test_pairs = generate_pairs(*LANGUAGES[language])
    table = ChangeTable.from_affixes(training_pairs)
    assert [pair for pair in test_pairs if pair.form not in table.list_candidates(pair.stem)] == []


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_training_warns_once_if_most_changes_are_unique(name, caplog):
    training_pairs, _ = generate_pairs(["CVCVCVC"], {"": lambda lemma: lemma[::-1]})
    with caplog.at_level(logging.WARNING):
        fit_on_pairs(name, training_pairs)
    assert caplog.text.count("cannot express most changes") == 1
