-- Where loans in each arrears bucket stood one month later, by sampling weight. Only pairs of
-- consecutive months on book count, and none after a write-off.
-- One row per vintage and pair of buckets that occurs.

{{ by_vintage() }} {# Remove this if one vintage's rows come to depend on another's. #}
{% from "macros.jinja" import summable %}
with loans as (
    select
        application_id,
        vintage,
        {{ summable('weight') }} as weight,
        months_reported,
        written_off_mob,
        first_late_mob is null and months_reported = last_mob - first_mob + 1 as always_current
    from {{ ref('loan_outcomes') }}
    where months_reported > 1
),

performance as (
    select application_id, mob, dpd, written_off from {{ ref('raw_performance') }}
),

buckets (rank, bucket) as (
    values (0, 'current'), (1, '1-30'), (2, '31-60'), (3, '61-90'), (4, '91+'), (5, 'written off')
),

-- Most loans never leave 'current', and their rows need no sorting.
states as (
    select
        application_id,
        loans.vintage,
        loans.weight,
        mob,
        (case when written_off then 5 else least(ceil(dpd / 30), 4) end)::integer as rank
    from performance
    inner join loans using (application_id)
    where not always_current
        and (dpd is not null or written_off)
        and coalesce(mob <= written_off_mob, true)
),

moves as (
    select vintage, rank as from_rank, lead(rank) over loan as to_rank, 1 as transitions, weight
    from states
    window loan as (partition by application_id order by mob)
    qualify lead(mob) over loan = mob + 1

    union all

    select vintage, 0, 0, months_reported - 1, weight * (months_reported - 1)
    from loans
    where always_current
),

totals as (
    select
        vintage, from_rank, to_rank, sum(transitions)::bigint as transitions, sum(weight) as weight
    from moves
    group by vintage, from_rank, to_rank
),

rates as (
    select
        vintage,
        origin.bucket as from_bucket,
        destination.bucket as to_bucket,
        from_rank,
        to_rank,
        transitions,
        weight::double as weight,
        totals.weight::double
            / nullif(sum(totals.weight) over (partition by vintage, from_rank), 0)::double as roll_rate
    from totals
    inner join buckets as origin on from_rank = origin.rank
    inner join buckets as destination on to_rank = destination.rank
)

select * from rates order by vintage, from_rank, to_rank
