# The paper's main effects on the open data: type frequency, token frequency and forced labels.
data: open
recipes: [base_tokenirr, base_typeirr, label2_typeirr, base_irregds, base_balance, base_regds]
seeds: [42, 88, 266]
