-- How many applications were approved, rejected or had another decision, such as withdrawn.
-- The approval rate is the approved share of the approved and rejected, by sampling weight.
-- One row per vintage that has applications.

{{ by_vintage() }} {# Remove this if one vintage's rows come to depend on another's. #}
{% from "macros.jinja" import summable %}
with applications as (
    select vintage, decision, {{ summable('_weight') }} as weight
    from {{ ref('raw_applications') }}
),

by_vintage as (
    select
        vintage,
        count(*) as applications,
        count(*) filter (decision = 'approved') as approved,
        count(*) filter (decision = 'rejected') as rejected,
        count(*) filter (decision = 'other') as other,
        coalesce(sum(weight) filter (decision = 'approved'), 0)::double as approved_weight,
        coalesce(sum(weight) filter (decision = 'rejected'), 0)::double as rejected_weight
    from applications
    group by vintage
),

rates as (
    select *, approved_weight / nullif(approved_weight + rejected_weight, 0) as approval_rate
    from by_vintage
)

select * from rates order by vintage
