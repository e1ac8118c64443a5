"""What is solved. Nothing here runs a solver."""
