"""Limits set well above real use, so that a wrong or runaway file is refused at once."""

MAX_COLUMNS = 10_000
MAX_LINE_BYTES = 1_000_000
MAX_KEY_BYTES = 200
MAX_LEVELS = 50_000
MAX_MOB = 720
MAX_QUARANTINED_SHARE = 0.05
MAX_TITLE_LINES = 100
MAX_FOOTER_LINES = 30
MAX_WORKBOOK_BYTES = 1_000_000_000
# Loan data packs 5 to 40 times. Any file may unpack to the floor, however well it packs.
MAX_PACKING_RATIO = 200
UNPACKED_FLOOR_BYTES = 100_000_000
