-- Whether the performance files mark repayments. If they do, a loan without the mark is still open.
-- One row.

select exists (from {{ ref('raw_performance') }} where repaid) as marks_repayments
