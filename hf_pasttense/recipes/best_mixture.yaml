description: the network of best with maxent, weighted on held-out training words
condition: typeboth
dev_split: none
learner: product
parts: [best, maxent]
