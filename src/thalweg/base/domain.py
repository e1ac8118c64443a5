"""The conventions of search coordinates: the start is the origin, and a box is 1 wide."""

FIRST_STEP = 0.2  # a sensible first step
