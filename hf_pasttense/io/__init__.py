"""Input and output: tables, text files, downloads, the Hub and output directories."""
