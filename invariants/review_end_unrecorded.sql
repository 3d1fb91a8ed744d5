-- description: The metric of ended reviews misses a review, or disagrees with it.
-- severity: warning
-- for: 5m
select review.id, review.status, review_end.ended_as
from review
left join review_end on review_end.review_id = review.id
where review_end.ended_as is distinct from case when review.completed_at is not null then review.status end
