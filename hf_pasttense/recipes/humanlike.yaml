description: a mixture of small networks and analogy; the closest to people on nonce words
condition: typeboth
dev_split: none
learner: mixture
parts:
  - members: 4
    temperature: 4
    hidden_size: 64
    intermediate_size: 256
    max_steps: 1500
    per_device_train_batch_size: 64
    learning_rate: 0.004
    warmup_steps: 100
    lr_scheduler_type: linear
  - extends: humanlike_network
    temperature: 4
  - extends: gcm
    weight: 2
    sensitivity: 5
    gap_cost: 0.6
    decay: 0.8
    across_classes: true
