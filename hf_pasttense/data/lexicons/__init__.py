"""What a learner is trained on: sources, labels, splits, conditions and augmentation."""
