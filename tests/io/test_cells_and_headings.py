import json
import re

import pytest
from support import SAMPLES, get_rows, predict_best_form, train_on_whole_sample, write_file

from hf_pasttense import InputError, check_data, evaluate, score
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.io.cells import split_variant_pairs
from hf_pasttense.io.tables import read_table, read_word_list
from hf_pasttense.io.text import read_yaml


@pytest.mark.parametrize("name", ["stale_dimension", "stray_format_last_row", "stray_format_wide"])
def test_a_workbook_with_wrong_dimensions_has_its_actual_row_count(name):
    assert len(read_table(SAMPLES / f"{name}.xlsx").lines) == 40


def test_a_corrupt_workbook_is_named_in_the_error():
    with pytest.raises(InputError, match=r"bad_xml.xlsx.*save it again"):
        read_table(SAMPLES / "bad_xml.xlsx")


def test_between_tabs_a_quotation_mark_is_a_symbol_unless_it_encloses_its_cell(tmp_path):
    assert read_table(SAMPLES / "sampa_stress.tsv").read_pairs()[0][:2] == ('"klIk', '"klIkt')
    quoted = write_file(tmp_path / "excel.tsv", 'lemma\tform\n"""klIk"\t"""klIkt"\n')
    assert read_table(quoted).read_pairs()[0][:2] == ('"klIk', '"klIkt')


def test_ipa_is_paired_with_ipa(tmp_path):
    columns = ("lemma", "form", "spelling", "form_spelling")
    assert ("blɑt", "blɑtɪd", "blot", "blotted") in get_rows(load_lexicon(SAMPLES / "mixed_ipa.csv"), *columns)
    assert ("blot", "blotted") in get_rows(load_lexicon(SAMPLES / "mixed_ipa.csv", notation="spelling"))
    text = (SAMPLES / "mixed_ipa.csv").read_text(encoding="utf-8")
    partial_ipa = write_file(tmp_path / "half.csv", text.replace("verb_ipa", "sound"))
    assert ("blot", "blotted") in get_rows(load_lexicon(partial_ipa))
    with pytest.raises(InputError, match="one of 'verb' and 'past' is in IPA"):
        load_lexicon(write_file(tmp_path / "mixed.csv", text.replace("verb_ipa,past,past_ipa", "a,b,past")))


def test_a_root_is_no_spelling(tmp_path):
    assert predict_best_form(train_on_whole_sample("root_column.csv", tmp_path), "suchen") == "suchte"


def test_missing_forms_are_dropped_and_counted(rule_run, tmp_path):
    report = check_data(SAMPLES / "missing_forms.csv")
    assert (report["files"][0]["lines_without_form"], report["sizes"]["regularity"]["irregular"]) == (
        [4, 7, 9, 11, 13, 14],
        1,
    )
    path = write_file(
        tmp_path / "verbs.csv", "lemma,form\nnull,nulled\nnan,nanned\nmust,nan\nought,\nname,NA\nwalk,walked\n"
    )
    assert set(load_lexicon(path).verbs["lemma"]) == {"null", "nan", "walk"}
    rows = score(rule_run, write_file(tmp_path / "forms.csv", "lemma,form\nblɪk,NA\nblɪk,blɪkt\n"))
    assert [row["probability"] is None for row in rows] == [True, False]


def test_each_variant_in_a_cell_becomes_a_row(tmp_path):
    forms = set(load_lexicon(SAMPLES / "variants_in_cell.csv").verbs["form"])
    assert {"spilt", "spilled", "knelt", "kneeled", "leapt", "leaped"} <= forms
    records = [{"lemma": "lip", "form": ["lɛpt", "lipt"], "features": ["V", "PST"], "frequency": 10}]
    records += [{"lemma": "spɪl", "form": "/spɪlt/ ~ /spɪld/", "features": "V;PST", "frequency": 4}]
    records += [{"lemma": "wɔk", "form": ["wɔkt"], "features": "V;PST", "frequency": 3}]
    expected = {("lɛpt", "", 5), ("lipt", "", 5), ("spɪlt", "", 2), ("spɪld", "", 2), ("wɔkt", "", 3)}
    for name, text in {"a.jsonl": "\n".join(map(json.dumps, records)), "a.json": json.dumps(records)}.items():
        assert get_rows(load_lexicon(write_file(tmp_path / name, text)), "form", "features", "frequency") == expected
    with pytest.raises(InputError, match="line 2: 'amato/a' seems to give variants"):
        load_lexicon(write_file(tmp_path / "short.csv", "lemma,form\namare,amato/a\n"))


@pytest.mark.parametrize("name", ["trailing_semicolon.tsv", "tags_2016.tsv"])
def test_unimorph_layout_variants_are_recognized(name):
    assert get_rows(load_lexicon(SAMPLES / name)) & {("click", "clicked"), ("Hund", "Hunde")}


def test_a_covered_file_is_a_list_of_words():
    assert read_word_list(SAMPLES / "covered.tsv")[2] == {"lemma": "sniff", "features": "V;NFIN"}


def test_numbered_columns_keep_the_first_word_and_skip_a_header():
    numbered = load_lexicon(SAMPLES / "single_tag.tsv", columns="lemma=1,form=2,features=3,frequency=4")
    assert ("Hund", "M", 31) in get_rows(numbered, "lemma", "features", "frequency")
    assert len(load_lexicon(SAMPLES / "r_other_headings.csv", columns={"lemma": 2, "form": 3}).verbs) == 6
    with pytest.raises(InputError, match="seems to be a word and no header"):
        load_lexicon(SAMPLES / "single_tag.tsv", columns="lemma=Hund,form=Hunde")


@pytest.mark.parametrize(
    ("name", "columns", "row_count"),
    [
        ("r_other_headings.csv", "lemma=Lexem,form=Wortform", 6),
        ("single_tag.tsv", "lemma=1,form=2", 6),
        ("feature_columns.csv", "features=person+number", 30),
    ],
)
def test_a_rejected_file_is_read_with_the_suggested_flag(pasttense, name, columns, row_count):
    status, _, message = pasttense("data", "check", SAMPLES / name)
    assert status == 1
    assert f"--columns {re.sub('Lexem|Wortform', 'HEADING', columns)}" in message
    assert f"{row_count} rows" in pasttense("data", "check", SAMPLES / name, "--columns", columns)[1]


def test_a_suggestion_names_the_flag_of_its_file(rule_run):
    with pytest.raises(InputError, match="--wug_columns lemma=HEADING,form=HEADING"):
        evaluate(rule_run, wugs=SAMPLES / "r_other_headings.csv")


def test_columns_may_name_the_headings_of_only_one_of_the_files(tmp_path):
    standard = write_file(tmp_path / "standard.csv", "form,lemma\nTage,Tag\nJahre,Jahr\n")
    for columns in ("lemma=Lexem,form=Wortform", "lemma=2,form=3"):
        assert {("Tag", "Tage"), ("Hund", "Hunde")} <= get_rows(
            load_lexicon(standard, test=SAMPLES / "r_other_headings.csv", columns=columns)
        )
    with pytest.raises(InputError, match="None of the files has the column 'Genus'"):
        load_lexicon(standard, test=standard, columns="features=Genus")


def test_yaml_with_exponential_aliases_is_rejected():
    with pytest.raises(InputError, match="aliases"):
        read_yaml(SAMPLES / "nested_aliases.yaml")


def test_yaml_keeps_times_and_norwegian(tmp_path):
    assert read_yaml(write_file(tmp_path / "a.yaml", "time: 4:00:00\nlanguage: no\nseed: 1")) == {
        "time": "4:00:00",
        "language": "no",
        "seed": 1,
    }


def test_a_bar_separates_variants_unless_it_is_a_segment():
    assert split_variant_pairs("spill", "spilt|spilled") == [("spill", "spilt"), ("spill", "spilled")]
    assert split_variant_pairs("fog@l", "f|g@l") == [("fog@l", "f|g@l")]


def test_unknown_headings_are_listed_and_never_guessed(tmp_path):
    path = write_file(
        tmp_path / "words.csv", "Nr,Person,Einzahl,Mehrzahl\n1,Ada,Hund,Hunde\n2,Bo,Kind,Kinder\n3,Cy,Tür,Türen\n"
    )
    with pytest.raises(
        InputError, match=r"Nr \| Person \| Einzahl \| Mehrzahl\n.*--columns lemma=HEADING,form=HEADING"
    ):
        read_table(path)
