"""The model wrapper, diagnostics, errors, input checks and the printing of results."""
