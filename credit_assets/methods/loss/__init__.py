"""What a book of loans will lose, in money, to the end of each loan's term."""

from credit_assets.methods.loss.forecaster import LossForecaster
from credit_assets.methods.loss.movement import loss_change

__all__ = ["LossForecaster", "loss_change"]
