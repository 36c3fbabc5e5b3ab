"""Files that bayespp writes."""
