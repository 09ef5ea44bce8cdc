# Every verb tested once.
data: ma-gao-2022-corrected
recipes: [best, base_typeirr, base_tokenirr, bilstm, mgl]
folds: 10
fold_by: [lemma, family]
seeds: [42, 88, 266, 144, 24]
