"""From the files in the inbox to typed, validated rows and a quarantine."""
