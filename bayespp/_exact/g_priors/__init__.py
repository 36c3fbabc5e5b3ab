"""The normal linear model with one g for each block of columns (Rouder et al. 2012)."""
