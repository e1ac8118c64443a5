"""Where a run's trials are kept: in memory only, or in a study's file that others may share."""
