description: rules that are productive by Yang's Tolerance Principle, and stored exceptions
condition: typeboth
learner: tolerance
dev_split: none
