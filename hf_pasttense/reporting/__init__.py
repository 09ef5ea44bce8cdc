"""Tables, figures and pages, built from stored results and never from live models."""
