"""Looking inside a model: why it gave a verdict, and what its neurons do."""
