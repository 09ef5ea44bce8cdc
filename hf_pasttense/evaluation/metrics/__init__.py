"""Our measures as `evaluate` modules, which `evaluate.load(path)` opens offline."""
