"""The quick routes to a normalising constant. Each declines if one of its checks fails."""
