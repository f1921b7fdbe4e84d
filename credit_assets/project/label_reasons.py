"""The values of `label_coverage.reason`, each with words that follow a number of loans."""

REASONS = {
    "labelled": "have a label",
    "too_young": "are too young",
    "pending": "are pending",
    "grey": "were late but not bad",
    "not_booked": "have no performance rows",
    "vintage_without_rows": "are of vintages without performance rows",
    "blank_dpd": "have an empty DPD",
    "starts_late": "start to report late",
    "past_end_of_data": "have a window that ends after the rows do",
    "vanished": "stop reporting while in arrears",
    "sold": "were sold",
    "sold_in_arrears": "were sold in arrears, with none like them kept",
    "stops_while_open": "stop reporting while open",
    "no_stand_ins": "are all that is left of a vintage that was sold",
    "no_closing_date": "ended badly on no date",
}
