"""The features that define the classes of segments in a rule's context.

They are derived from the PanPhon values so as to give the classes of Albright & Hayes's learner: sonority is a scale,
on which a class is a range, and a place of articulation is either present or unspecified.
"""

from collections.abc import Collection

from hf_pasttense.morphology.segments import get_sound_features

SONORITY_SCALE = ("stop", "fricative", "nasal", "lateral", "approximant", "vowel")
LATERALS = "lɫɭʎʟ"
RHOTICS = "rɾɹɻɽ"  # they count as posterior, because r also transcribes the English approximant
GLOTTALS = "hɦʔ"
COMMON_FEATURES = ("syl", "cont", "voi")
VOWEL_FEATURES = ("nas", "hi", "lo", "back", "round", "tense", "long")


def get_rule_features(segment: str) -> list[str]:
    """Return the feature values of the IPA `segment`, such as "+voi", "coronal" and "≥nasal"."""
    *values, component_count = get_sound_features(segment)
    if not values:
        return [component_count]
    manner = _get_manner(segment, values)
    rank = SONORITY_SCALE.index(manner)
    features = [value for value in values if value[1:] in COMMON_FEATURES]
    features += [f"≥{name}" for name in SONORITY_SCALE[1 : rank + 1]]
    features += [f"≤{name}" for name in SONORITY_SCALE[rank:-1]]
    if manner == "vowel":
        return [*features, *(value for value in values if value[1:] in VOWEL_FEATURES), component_count]
    if "+long" in values:
        features.append("+long")
    if "+lab" in values:
        features.append("labial")
    if "+cor" in values:
        features += ["coronal", "+ant" if "+ant" in values and segment[0] not in RHOTICS else "-ant"]
    elif ("+hi" in values or "+back" in values) and segment[0] not in GLOTTALS:
        features.append("dorsal")
    return features


def get_major_class(segment: str) -> tuple[str, bool]:
    """Return the manner of the IPA `segment`, and whether it is voiced."""
    values = get_sound_features(segment)
    return _get_manner(segment, values), "+voi" in values


def find_defining_features(members: Collection[str], inventory: Collection[str]) -> list[str] | None:
    """Return non-redundant feature values that select exactly `members` from `inventory`, or None."""
    values = {segment: set(get_rule_features(segment)) for segment in inventory}
    shared_values = set.intersection(*(values[segment] for segment in members))

    def selects_members(selection: set[str]) -> bool:
        return sum(selection <= segment_values for segment_values in values.values()) == len(members)

    if not selects_members(shared_values):
        return None
    for value in sorted(shared_values, reverse=True):  # the sonority limits sort last, and are dropped first
        if selects_members(shared_values - {value}):
            shared_values.remove(value)
    return sorted(shared_values)


def _get_manner(segment: str, values: list[str]) -> str:
    """Return the member of SONORITY_SCALE for `segment`, whose PanPhon values are `values`."""
    if "+syl" in values:
        return "vowel"
    if "+nas" in values:
        return "nasal"
    if "-son" in values or segment[0] == "ʔ":
        return "fricative" if "+cont" in values else "stop"
    return "lateral" if segment[0] in LATERALS else "approximant"
