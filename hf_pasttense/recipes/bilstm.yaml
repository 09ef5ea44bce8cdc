description: an attentional BiLSTM, after Kirov & Cotterell (2018)
condition: typeboth
learner: lstm
hidden_size: 100
intermediate_size: 300
num_hidden_layers: 2
dropout: 0.3
learning_rate: 0.003
warmup_steps: 100
lr_scheduler_type: linear
max_grad_norm: 1.0
bf16: false
