"""`thalweg suggest`: a campaign of experiments that is kept in a spreadsheet."""
