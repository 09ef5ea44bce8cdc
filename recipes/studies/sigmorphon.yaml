# SIGMORPHON 2022, part 2. Name its files with --data and --test.
recipes: best
seeds: [42, 88, 266, 144, 24]
