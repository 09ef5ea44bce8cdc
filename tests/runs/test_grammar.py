import json

import pandas as pd
import pytest
from support import SUFFIXER, write_file

from hf_pasttense import InputError, train
from hf_pasttense.runs.grammar import grammar


def test_the_grammar_is_saved_without_formulas_and_replaces_no_file(small_lexicon, tmp_path):
    train("tolerance", small_lexicon, tmp_path / "run")
    output = tmp_path / "grammar.csv"
    record = json.loads(json.dumps(grammar(tmp_path / "run", output)))
    saved_table = pd.read_csv(output)
    assert list(saved_table.columns) == record["columns"]
    assert saved_table["words"].tolist() == [row[1] for row in record["rows"]]
    assert "'-d" in saved_table["commonest change"].tolist()

    write_file(output, "edited")
    with pytest.raises(InputError, match="exists"):
        grammar(tmp_path / "run", output)
    assert output.read_text() == "edited"


def test_a_learner_without_a_grammar_is_refused(small_lexicon, tmp_path):
    learner = f"{write_file(tmp_path / 'suffixer.py', SUFFIXER)}:Suffixer"
    train(learner, small_lexicon, tmp_path / "run")
    with pytest.raises(InputError, match="no `grammar` method"):
        grammar(tmp_path / "run", tmp_path / "grammar.csv", learner)
    assert not (tmp_path / "grammar.csv").exists()
