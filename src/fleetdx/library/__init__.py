"""The Python interface: the command line's verbs, on paths, dicts and frames."""
