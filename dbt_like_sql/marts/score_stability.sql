-- How the scores of a vintage's approved and rejected applications compare with those of the first
-- twelve vintages, counted from `split.from` if that is set: means, and the population stability
-- index over the deciles of those twelve. All by sampling weight. One row per scored vintage.

{% from "macros.jinja" import summable %}
with scores as (
    {% if settings.columns.weight %}
    select scored.*, applications._weight as weight
    from {{ ref('scores') }} as scored
    inner join {{ ref('raw_applications') }} as applications using (application_id)
    {% else %}
    select *, 1 as weight from {{ ref('scores') }}
    {% endif %}
),

by_points as (
    select
        vintage,
        points,
        min(model_id) as model_id,
        count(*) as applications,
        sum({{ summable('weight') }}) as weight,
        sum({{ summable('weight * pd') }}) as pd_weight,
        sum({{ summable('weight') }}) filter (decision = 'approved') as approved_weight,
        sum({{ summable('weight') }}) filter (unseen) as unseen_weight
    from scores
    group by vintage, points
),

reference_vintages as (
    select distinct vintage
    from by_points
    {% if settings.split.start %}
    where vintage >= {{ settings.split.start | literal }}::date
    {% endif %}
    order by vintage
    limit 12
),

reference as (
    select points, sum(weight) filter (vintage in (from reference_vintages)) as weight
    from by_points
    group by points
),

-- A score belongs to the decile in which the middle of its weight falls, so no score is split.
deciles as (
    select
        points,
        weight,
        case when weight > 0 then floor(round(
            10 * (sum(weight) over (order by points) - weight / 2) / sum(weight) over (), 9
        )) end as decile
    from reference
),

-- A score that the reference lacks joins the band below it, or else the lowest.
bands as (
    select points, weight, coalesce(max(decile) over (order by points), min(decile) over ()) as band
    from deciles
),

expected as (
    select band, sum(weight)::double / sum(sum(weight)) over ()::double as share
    from bands
    group by band
),

actual as (
    select
        vintage,
        band,
        sum(by_points.weight)::double
            / nullif(sum(sum(by_points.weight)) over (partition by vintage), 0)::double as share
    from by_points
    inner join bands using (points)
    group by vintage, band
),

-- The floor keeps the index finite when a band is empty.
shares as (
    select
        vintage,
        greatest(expected.share, 0.0001) as expected_share,
        greatest(actual.share, 0.0001) as actual_share
    from (select distinct vintage from actual where share is not null)
    cross join expected
    left join actual using (vintage, band)
),

stability as (
    select
        vintage,
        sum({{ summable('(actual_share - expected_share) * ln(actual_share / expected_share)') }})
            ::double as psi
    from shares
    group by vintage
),

means as (
    select
        vintage,
        min(model_id) as model_id,
        sum(applications)::bigint as applications,
        sum(weight)::double as weight,
        sum({{ summable('weight::double * points') }}) / nullif(sum(weight), 0) as mean_points,
        sum(pd_weight) / nullif(sum(weight), 0) as mean_pd,
        sum({{ summable('approved_weight::double * points') }})
            / nullif(sum(approved_weight), 0) as approved_mean_points,
        coalesce(sum(unseen_weight), 0) / nullif(sum(weight), 0) as unseen_share
    from by_points
    group by vintage
)

select * from means left join stability using (vintage) order by vintage
