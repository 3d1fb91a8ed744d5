-- description: A batch has several scans in flight, so its cap cannot hold.
-- severity: warning
-- for: 5m
select batch.id, count(*) as scans
from review_batch batch
join review on review.batch_id = batch.id
where review.kind = 'SCAN' and review.completed_at is null
group by batch.id
having count(*) > 1
