"""How a model read a word, and whether it was trained on it, in the words that `inflect` and the demo print."""

from hf_pasttense import Record

SOURCE_NOTES = {
    "typed": "as typed",
    "lexicon": "from the model's lexicon",
    "dictionary": "from the dictionary",
    "guess": "GUESSED from the spelling",
}
MAX_LISTED_BUNDLES = 3


def list_word_notes(result: Record) -> list[str]:
    """Return short phrases about the word of `result`, which is a record of `inflect` without an `error`."""
    notes = [SOURCE_NOTES[result["pronunciation_source"]]]
    if result["features"]:
        notes.append(result["features"])
    if result["other_readings"]:
        notes.append("also read " + ", ".join(f"/{reading}/" for reading in result["other_readings"]))
    if result["untrained_symbols"]:
        notes.append(f"training NEVER SHOWED {' '.join(result['untrained_symbols'])}")
    other_bundles = result["other_trained_features"]
    if result["made_by_augmentation"]:
        notes.append("not a training word, but made by augmentation in training")
    elif result["in_training"]:
        notes.append("in the training data")
    elif other_bundles:
        bundles = ", ".join(other_bundles) if len(other_bundles) <= MAX_LISTED_BUNDLES else "other features"
        notes.append(f"not in the training data with these features, only with {bundles}")
    elif result["in_training"] is not None:
        notes.append("not in the training data")
    return notes
