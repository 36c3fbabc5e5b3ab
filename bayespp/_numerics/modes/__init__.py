"""Finding the peaks of a density, for every route and every verb."""
