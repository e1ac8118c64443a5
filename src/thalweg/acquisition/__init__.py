"""How much a point is worth evaluating, and where in a space that is highest."""
