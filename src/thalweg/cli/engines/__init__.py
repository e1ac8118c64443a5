"""What tuning a game engine adds to running a program: its input lines and match scores."""
