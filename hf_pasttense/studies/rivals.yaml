# Our best transformer beside the paper's and two rival learners, with every word tested once.
data: open
recipes: [best, base_typeirr, bilstm, mgl]
folds: 5
