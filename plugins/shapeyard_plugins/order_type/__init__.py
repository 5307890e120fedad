"""Order-type histograms (Thureson and Carlsson 2004)."""
