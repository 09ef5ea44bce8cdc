import pytest

from hf_pasttense.learners.neural.inference.storage import flatten_module_name, rewrite_imports


def test_two_modules_of_one_name_get_two_files():
    source = "\n".join(
        f"from hf_pasttense.learners{part}.base import (\n    name,\n)" for part in ("", ".neural.models")
    )
    rewritten, imported = rewrite_imports(source)
    assert len(set(map(flatten_module_name, imported))) == 2
    assert "hf_pasttense" not in rewritten


@pytest.mark.parametrize("source", ["import hf_pasttense.errors", "from hf_pasttense.morphology import pairs"])
def test_an_import_that_cannot_be_carried_along_stops_the_push(source):
    with pytest.raises(ImportError):
        rewrite_imports(source)
