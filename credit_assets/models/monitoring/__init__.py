"""How the model in force is doing now: frames in, the monitoring tables and the alerts out."""
