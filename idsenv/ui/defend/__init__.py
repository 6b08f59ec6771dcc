"""The sections of the Defend page."""
