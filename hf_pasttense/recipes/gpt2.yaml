description: GPT-2 as a participant, in English sentence frames
condition: typeboth
learner: language_model
model: openai-community/gpt2
dev_split: none
