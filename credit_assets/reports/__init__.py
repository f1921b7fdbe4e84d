"""What people read: the HTML page, the workbook and the terminal summary."""
