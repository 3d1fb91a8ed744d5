-- description: A complete or partial review with a result is not announced exactly once, or another review is.
-- severity: warning
-- for: 5m
select review.id, review.status, results, notifications
from review,
     -- A scan's items can gain results after its end, so its frozen report is what counts.
     lateral (select coalesce((report ->> 'results')::int, count(result_id)) as results
              from review_item where review_id = review.id) measured,
     lateral (select count(*) as notifications
              from outbox where topic = 'REVIEW_COMPLETED' and subject_id = review.id) announced
where notifications <> (review.status in ('COMPLETE', 'PARTIAL') and results > 0)::int
