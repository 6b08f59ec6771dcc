"""The sections of the Detect page."""
