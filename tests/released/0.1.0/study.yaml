{data: verbs.csv, recipes: label2_typeirr_copy, max_steps: 2, hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 2}
