"""The methods: each has frozen settings, and a search that proposes points and takes values."""
