description: SmolLM2-135M-Instruct as a participant, in English sentence frames
condition: typeboth
learner: language_model
model: HuggingFaceTB/SmolLM2-135M-Instruct
dev_split: none
