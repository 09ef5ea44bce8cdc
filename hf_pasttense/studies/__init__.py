"""Studies: planning many runs, training them in parallel, and recording them in a manifest."""
