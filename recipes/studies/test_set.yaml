# The paper's 80 test verbs.
data: [ma-gao-2022, ma-gao-2022-corrected]
recipes: [best, bilstm, mgl]
seeds: [42, 88, 266, 144, 24]
