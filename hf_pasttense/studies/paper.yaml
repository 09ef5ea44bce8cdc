# Ma & Gao (2022): all 56 conditions, with the seeds of the authors' code.
data: ma-gao-2022
recipes: "*"
seeds: [42, 88, 266, 144, 24]
