"""The one place that reads PyMC graphs. Other folders import it late, as PyMC loads slowly."""
