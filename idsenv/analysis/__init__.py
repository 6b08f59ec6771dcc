"""Reading stored runs: comparisons, tables, methods paragraphs and the papers' experiments."""
