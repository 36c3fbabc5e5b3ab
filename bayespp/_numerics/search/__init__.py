"""Finding the peaks of a log density, and the ridges that leave them."""
