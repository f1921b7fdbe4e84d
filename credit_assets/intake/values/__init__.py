"""From the text of a cell to a number, a date, a level or a key."""
