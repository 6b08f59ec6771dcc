"""From bytes to a table: archives, formats, dialects, cells and known layouts."""
