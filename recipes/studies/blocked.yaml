# Does `best` need the test words that its augmentation happens to make?
data: open
recipes: [best, ../best_blocked.yaml]
