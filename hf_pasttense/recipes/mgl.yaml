description: the Minimal Generalization Learner of Albright & Hayes (2003)
condition: typeboth
learner: rules
dev_split: none
