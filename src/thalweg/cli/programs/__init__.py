"""`thalweg run`: an external program as the objective."""
