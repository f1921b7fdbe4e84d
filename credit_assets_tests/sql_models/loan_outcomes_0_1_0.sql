-- What is known of each approved application's outcome: its worst days past due by each month on
-- book that a label uses, when it first passed each threshold, the span of its performance rows,
-- and its value in the outcome column.
-- It holds no labels, since those depend on whether the window has passed.
-- One row per approved application, ordered by vintage and application_id.

{% from "macros.jinja" import passed, thresholds %}
{% set labels = settings.labels %}
with loans as (
    select * from {{ ref('approved_applications') }}
),

performance as (
    select
        application_id,
        mob,
        dpd,
        written_off,
        -- A row with neither a DPD nor a write-off says nothing of the loan's state.
        case when dpd is not null or written_off then mob end as known_mob
    from {{ ref('raw_performance') }}
),

histories as (
    select
        application_id,
        {% if not labels.dpd_columns %}
        {% for mob in labels.mobs %}
        max(case when mob <= {{ mob }} then dpd end) as worst_dpd_mob{{ mob }},
        {% endfor %}
        {% endif %}
        {% for threshold in thresholds %}
        min(case when {{ passed('dpd', threshold) }} or written_off then mob end)
            as first_mob_dpd{{ threshold }},
        {% endfor %}
        min(case when dpd > 0 or written_off then mob end) as first_late_mob,
        count(known_mob)::integer as months_reported,
        min(known_mob) as first_mob,
        max(known_mob) as last_mob,
        arg_max(dpd, mob) as last_dpd,
        min(case when written_off then mob end) as written_off_mob
    from performance
    group by application_id
),

outcomes as (
    select
        loans.application_id,
        loans.vintage,
        coalesce(loans._booked, loans.vintage) as booking_month,
        loans._weight as weight,
        loans._amount as amount,
        loans._outcome as outcome,
        {% for mob in labels.mobs %}
        {% if labels.dpd_columns %}
        case when loans._dpd_mob{{ mob }} is not null then greatest(
            {% for earlier in labels.mobs if earlier <= mob %}loans._dpd_mob{{ earlier }}, {% endfor %}0
        ) end as worst_dpd_mob{{ mob }},
        {% else %}
        histories.worst_dpd_mob{{ mob }},
        {% endif %}
        {% endfor %}
        {% for threshold in thresholds %}
        histories.first_mob_dpd{{ threshold }},
        {% endfor %}
        histories.first_late_mob,
        histories.application_id is not null as has_performance,
        coalesce(histories.months_reported, 0) as months_reported,
        histories.first_mob,
        histories.last_mob,
        histories.last_dpd,
        histories.written_off_mob
    from loans
    left join histories on loans.application_id = histories.application_id
)

select * from outcomes order by vintage, application_id
