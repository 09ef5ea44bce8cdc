extends: gpt2
model: tiny_gpt2
frames: ["They {lemma}. Then they {form}"]
