data: verbs.csv
wugs: ratings.csv
recipes: [label2_typeirr_copy, humanlike, mgl]
max_steps: 30
warmup_steps: 2
learning_rate: 0.02
hidden_size: 8
intermediate_size: 8
num_hidden_layers: 1
num_attention_heads: 2
bf16: false
