"""Arrays and callables in, arrays out. A population is an array of shape (dimension, points)."""
