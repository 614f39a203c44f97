"""Programs and helpers on top of the API."""
