description: the paper's base model, with new words made from the training words; the most accurate network
condition: typeboth
dev_split: none
irregular_share: 0.2
prefixes: 0.2
compounds: 0.05
clippings: 0.2
mutations: 0.4
max_steps: 3000
per_device_train_batch_size: 64
learning_rate: 0.002
warmup_steps: 200
lr_scheduler_type: linear
logging_strategy: steps
logging_steps: 100
eval_strategy: steps
eval_steps: 100
