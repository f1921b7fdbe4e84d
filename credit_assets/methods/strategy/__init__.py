"""From a score to a decision: cut-offs at today's risk, their profit, and grades."""

from credit_assets.methods.strategy.grades import grade_table
from credit_assets.methods.strategy.outlook import CutoffOutlook
from credit_assets.methods.strategy.plan import ApprovalPlan, random_approval_plan
from credit_assets.methods.strategy.profit import LoanEconomics

__all__ = ["ApprovalPlan", "CutoffOutlook", "LoanEconomics", "grade_table", "random_approval_plan"]
