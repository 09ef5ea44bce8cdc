description: six small BiLSTMs as one population; of the pure networks, the closest to people
condition: typeboth
dev_split: none
learner: lstm
members: 6
hidden_size: 64
intermediate_size: 32
num_hidden_layers: 1
dropout: 0.2
max_steps: 1000
per_device_train_batch_size: 64
learning_rate: 0.015
warmup_steps: 100
lr_scheduler_type: linear
max_grad_norm: 1.0
bf16: false
