import json
import math
from collections import Counter

import hf_pasttense


class Suffixer(hf_pasttense.Learner):
    def fit(self, words):
        self.counts = Counter(word["form"].removeprefix(word["lemma"]) for word in words)

    def score(self, pairs):
        return [math.log(0.1 + self.counts[pair.form.removeprefix(pair.lemma)]) for pair in pairs]


class SavedSuffixer(Suffixer):
    def save(self, folder):
        (folder / "counts.json").write_text(json.dumps(self.counts), encoding="utf-8")

    def load(self, folder):
        self.counts = Counter(json.loads((folder / "counts.json").read_bytes()))
