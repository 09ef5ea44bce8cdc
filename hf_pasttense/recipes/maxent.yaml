description: weighted constraints, in a maximum-entropy grammar
condition: typeboth
learner: maxent
dev_split: none
