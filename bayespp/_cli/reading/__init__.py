"""Reading a table from a file. Where two readings are plausible, an error names the flag to use."""
