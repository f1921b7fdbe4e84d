# A simulated lender: no row describes a real person or loan.
# Copy the files in held_back/ to inbox/ and run `credit-assets refresh` to see a vintage arrive.

name: Simulated lender        # heads the report
vintages: {first: 2023-01}    # without `last`, up to the current month

applications:
  - files: inbox/applications*.csv*
performance:                  # one row per loan and month on book
  - files: inbox/performance*.csv*

columns:                      # role: column name
  id: application_id
  date: application_date
  decision: decision
  customer: customer_id       # a repeat customer stays on one side of the split
  amount: loan_amount
  old_score: old_score        # what the past decisions were based on
  random_approval: random_approval    # approved at random although the old score said no
  knock_out: knock_out        # declined by a policy rule, whatever the score
  term: term_months
  rate: interest_rate         # per cent a year
  loss: net_loss              # money lost on a loan that was written off, after recoveries
  mob: mob                    # from here on, in the performance files
  dpd: dpd
  status: status
  balance: balance

decisions: {approved: [approved], rejected: [rejected], other: [withdrawn]}

features:                     # only these reach a model
  loan_amount: {type: number, min: 0}
  term_months: number
  annual_income: {type: number, min: 0}
  debt_to_income: {type: number, min: 0, special: [-1]}    # income not verified
  employment_months: number   # empty without an employer
  credit_history_months: number
  card_utilisation: number    # empty without a credit card
  inquiries_6m: number
  open_accounts: number
  months_since_arrears: {type: number, special: [999]}    # never in arrears
  housing: category
  purpose: category
  channel: category

labels:                       # each pair is a label, named mob12_dpd90 and so on
  mob: [3, 6, 12]
  dpd: [30, 90]
  target: mob12_dpd90         # ever more than 90 days past due, or written off, by month 12
  written_off: [written_off]

loss:                         # a scenario multiplies the odds of falling behind, for some months
  scenarios: {recession: {odds: 1.6, months: 18, weight: 0.2}}
