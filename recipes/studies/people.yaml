# Fit to people. Other material is named with --data, --wugs and --features.
data: [open, ma-gao-2022-corrected]
recipes: [humanlike, mgl]
seeds: [42, 88, 266, 144, 24]
