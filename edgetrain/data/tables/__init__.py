"""Tables: text or spreadsheet cells, with a row for each sample."""
