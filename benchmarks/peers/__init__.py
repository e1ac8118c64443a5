"""The other libraries, each set up as a careful user would."""
