"""The table of observations that a program is calibrated against."""
