-- The share of a vintage's loans that have ever passed a DPD threshold, or been written off, by each
-- month on book, by sampling weight. Loans count as they do in the labels, so that at a label's MOB
-- the curve is that label's observed rate. One row per vintage, threshold and MOB reached.

{% from "macros.jinja" import passed, summable, thresholds %}
{% set labels = settings.labels %}
with loans as (
    select
        * replace ({{ summable('weight') }} as weight),
        date_diff('month', booking_month, getvariable('as_of')) as age
    from {{ ref('loan_outcomes') }}
),

{% if labels.dpd_columns %}
states as (
    {% for threshold in thresholds %}
    {% for mob in labels.mobs %}
    {{ 'union all' if not (loop.first and threshold == thresholds[0]) }}
    select
        vintage,
        {{ threshold }} as dpd,
        {{ mob }} as mob,
        {{ passed('worst_dpd_mob%d' % mob, threshold) }} as has_passed,
        worst_dpd_mob{{ mob }} > 0 as was_late,
        1 as loans,
        weight
    from loans
    where age >= {{ mob }} and worst_dpd_mob{{ mob }} is not null
    {% endfor %}
    {% endfor %}
),
{% else %}
mobs as (
    select distinct mob from {{ ref('raw_performance') }}
),

-- Loans with the same history are taken together, which leaves few rows to repeat for each MOB.
histories as (
    select
        vintage,
        age,
        first_mob,
        first_late_mob,
        {% for threshold in thresholds %}
        first_mob_dpd{{ threshold }},
        {% endfor %}
        case when last_dpd > 0 then last_mob end as last_mob_in_arrears,
        count(*) as loans,
        sum(weight) as weight
    from loans
    where first_mob is not null
    group by all
),

-- This step and the next are LoanHistories.usual_first_mob; a test holds the two together.
starts as (
    select first_mob, sum(loans) as loans
    from histories
    where age <= (select max(age - first_mob) + min(first_mob) from histories)
    group by first_mob
    qualify sum(loans) > 0.2 * max(sum(loans)) over ()
),

usual as (
    select min(first_mob) as first_mob
    from starts
    where first_mob + 1 not in (select first_mob from starts)
),

states as (
    {% for threshold in thresholds %}
    {{ 'union all' if not loop.first }}
    select
        vintage,
        {{ threshold }} as dpd,
        mob,
        coalesce(first_mob_dpd{{ threshold }} <= mob, false) as has_passed,
        coalesce(first_late_mob <= mob, false) as was_late,
        loans,
        weight
    from histories
    inner join mobs on mob between first_mob and age
    where first_mob <= (select first_mob from usual)
        and (has_passed or coalesce(mob <= last_mob_in_arrears, true))
    {% endfor %}
),
{% endif %}

labelled as (
    select *, {{ 'not' if '<' in labels.operator }} has_passed as is_bad
    from states
    {% if labels.drop_grey and '>' in labels.operator %}
    where has_passed or not was_late
    {% endif %}
),

totals as (
    select
        vintage,
        dpd,
        mob,
        sum(loans)::bigint as loans,
        coalesce(sum(loans) filter (is_bad), 0)::bigint as bads,
        sum(weight)::double as weight,
        coalesce(sum(weight) filter (is_bad), 0)::double as bad_weight
    from labelled
    group by vintage, dpd, mob
),

curves as (
    select *, bad_weight / nullif(weight, 0) as bad_rate from totals
)

select * from curves order by vintage, dpd, mob
