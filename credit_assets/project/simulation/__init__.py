"""A seeded, simulated lender whose truth is known. No row describes a real person or loan."""

from credit_assets.project.simulation.arrears import Arrears
from credit_assets.project.simulation.files import write_project
from credit_assets.project.simulation.lender import SimulatedLender, simulate_lender

__all__ = ["Arrears", "SimulatedLender", "simulate_lender", "write_project"]
