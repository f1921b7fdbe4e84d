"""Overdue rates by bin, for rows whose outcome is not known yet."""
