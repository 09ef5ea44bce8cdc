"""`pasttense demo`: models in a browser."""
