"""CSV and xlsx files as cells, for sheets, engine files and exports."""
