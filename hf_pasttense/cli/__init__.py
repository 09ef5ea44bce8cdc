"""The `pasttense` command."""
