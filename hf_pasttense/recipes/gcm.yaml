description: analogy with similar words, in the Generalized Context Model
condition: typeboth
learner: gcm
dev_split: none
