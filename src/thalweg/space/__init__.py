"""Parameters and known constraints, and the coordinates in which methods and models see them."""
