"""Several goals at once: their kinds, how their values are read and ranked, and the front."""
