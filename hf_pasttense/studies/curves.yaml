# Is there a U-shaped curve? A vocabulary grows from its 10 commonest verbs to 2,000.
data: open
recipes: [base_tokenboth_copy, base_typeirr_copy, bilstm, mgl, gcm, tolerance]
stages: [10, 14, 20, 28, 40, 56, 80, 110, 160, 220, 320, 450, 640, 900, 1280, 2000, 2000, 2000, 2000, 2000]
max_steps: 3000
per_device_train_batch_size: 32
learning_rate: 0.001
warmup_steps: 50
lr_scheduler_type: constant_with_warmup
