"""Changes to the small lender's inbox that several tests make."""

from credit_assets_tests.lenders import applications


def add_march_correction(folder):
    rows = applications()
    march = rows[rows.day == "2024-03-15"].head(5).assign(bureau=400)
    march.to_csv(folder / "inbox" / "applications-fixed.csv", index=False)
