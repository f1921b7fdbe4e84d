"""How a stage is declared, stamped and built under a lock. It knows no table by name."""
