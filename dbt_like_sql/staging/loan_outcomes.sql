-- What is known of each approved application's outcome: its worst days past due by each month on
-- book that a label uses, when it first passed each threshold, the span of its performance rows,
-- its terms, and how and when it ended.
-- It holds no labels, since those depend on whether the window has passed.
-- One row per approved application, ordered by vintage and application_id.

{{ by_vintage() }} {# Remove this if one vintage's rows come to depend on another's. #}
{% from "macros.jinja" import passed, thresholds %}
{% set labels = settings.labels %}
with loans as (
    select
        *,
        coalesce(_booked, vintage) as booking_month,
        {% if settings.columns.closed %}
        coalesce(_closed > getvariable('as_of'), false) as closes_later
        {% else %}
        false as closes_later
        {% endif %}
    from {{ ref('approved_applications') }}
),

performance as (
    select
        application_id,
        mob,
        case when repaid then coalesce(dpd, 0) else dpd end as dpd,
        written_off,
        repaid,
        sold,
        -- A row with no DPD, of a loan that is neither repaid nor written off, says nothing.
        case when dpd is not null or written_off or repaid then mob end as known_mob
    from {{ ref('raw_performance') }}
),

spans as (
    select
        application_id,
        count(known_mob)::integer as months_reported,
        min(mob) as first_row_mob,
        min(known_mob) as first_mob,
        max(known_mob) as last_mob,
        min(case when dpd is not null then mob end) as first_dpd_mob,
        max(case when dpd is not null then mob end) as last_dpd_mob
    from performance
    group by application_id
),

-- Most rows say only that a loan is up to date, and the dearer sums can pass them over.
events as (
    select
        application_id,
        {% if labels.from_panel %}
        {% for mob in labels.mobs %}
        max(case when mob <= {{ mob }} then dpd end) as late_dpd_mob{{ mob }},
        {% endfor %}
        {% endif %}
        {% for threshold in thresholds %}
        min(case when {{ passed('dpd', threshold) }} or written_off then mob end)
            as first_mob_dpd{{ threshold }},
        {% endfor %}
        min(case when dpd > 0 or written_off then mob end) as first_late_mob,
        max(case when dpd is not null then mob end) as latest_dpd_mob,
        arg_max(dpd, mob) as latest_dpd,
        min(case when written_off then mob end) as written_off_mob,
        {% for days in (0, 30, 60) %}
        bit_or(case when dpd > {{ days }} and mob < 63 then 1::bigint << mob end) as months_over_{{ days }},
        {% endfor %}
        max(case when repaid then mob end) as repaid_mob,
        bool_or(sold) as sold
    from performance
    where dpd > 0 or {{ passed('dpd', thresholds | first) }} or written_off or repaid or sold
    group by application_id
),

histories as (
    select
        *,
        {% if labels.from_panel %}
        {% for mob in labels.mobs %}
        coalesce(late_dpd_mob{{ mob }}, case when first_dpd_mob <= {{ mob }} then 0 end)
            as worst_dpd_mob{{ mob }},
        {% endfor %}
        {% endif %}
        case when latest_dpd_mob = last_dpd_mob then latest_dpd when last_dpd_mob is not null then 0 end
            as last_dpd
    from spans
    left join events using (application_id)
),

-- Why a loan's rows stop.
endings as (
    select
        loans.*,
        histories.* exclude (application_id),
        histories.application_id is not null as has_performance,
        (booking_month + to_months(last_mob + 1))::date as first_silent_month,
        case
            {% if labels.from_outcome %}
            when _outcome = 'sold' and not closes_later then 'sold'
            {% endif %}
            {% if settings.columns.booked %}
            when not has_performance and _booked is null then 'not_booked'
            {% endif %}
            when not has_performance or written_off_mob is not null then null
            when repaid_mob = last_mob then 'repaid'
            when sold then 'sold'
            when last_dpd = 0 and not closes_later and _closed <= first_silent_month then 'repaid'
            when last_dpd = 0 and not marks_repayments and last_mob >= _term then 'repaid'
            {% for month in settings.accept_incomplete %}
            when first_silent_month = date '{{ month }}' then 'sold'
            {% endfor %}
            when marks_repayments then 'open'
        end as ending
    from loans
    cross join {{ ref('repayment_marks') }}
    left join histories on loans.application_id = histories.application_id
),

outcomes as (
    select
        application_id,
        vintage,
        booking_month,
        _weight as weight,
        _amount as amount,
        _term as term,
        _rate as rate,
        case when not closes_later then _outcome end as outcome,
        case when not closes_later then _closed end as closed,
        datediff('month', booking_month, closed)::integer as closed_mob,
        {% if labels.from_panel and settings.columns.status %}
        case when written_off_mob is not null then _loss end as loss,
        {% else %}
        case when not closes_later then _loss end as loss,
        {% endif %}
        {% for mob in labels.mobs if not labels.from_outcome %}
        {% if labels.dpd_columns %}
        case when _dpd_mob{{ mob }} is not null or {{ labels.blank_dpd == 'current' }} then greatest(
            {% for earlier in labels.mobs if earlier <= mob %}_dpd_mob{{ earlier }}, {% endfor %}0
        ) end as worst_dpd_mob{{ mob }},
        {% else %}
        worst_dpd_mob{{ mob }},
        {% endif %}
        {% endfor %}
        {% for threshold in thresholds %}
        first_mob_dpd{{ threshold }},
        {% endfor %}
        first_late_mob,
        has_performance,
        coalesce(months_reported, 0) as months_reported,
        first_mob,
        last_mob,
        last_dpd,
        {% if labels.vanished == 'bad' %}
        coalesce(written_off_mob, case
            when last_dpd > 0 and coalesce(ending, 'open') = 'open'
                and first_silent_month <= getvariable('as_of')
            then last_mob + 1
        end) as written_off_mob,
        {% else %}
        written_off_mob,
        {% endif %}
        ending,
        coalesce(first_row_mob < first_mob, false) as starts_blank,
        {% for days in (0, 30, 60) %}
        coalesce(months_over_{{ days }}, 0) as months_over_{{ days }},
        {% endfor %}
        coalesce(_excluded, false) as excluded
    from endings
)

select * from outcomes order by vintage, application_id
