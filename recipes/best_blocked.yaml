# `best`, but augmentation may make no test verb and no nonce verb.
extends: best
block_test_words: true
block_experiment: albright-hayes-2003
