"""From a table to choices: the label, the normal class, leaks and the summary."""
