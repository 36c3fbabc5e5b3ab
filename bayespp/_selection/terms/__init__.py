"""Which terms of a formula matter."""
