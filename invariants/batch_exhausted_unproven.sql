-- description: A batch ended at its cap, though it had no target left or its known costs do not reach the cap.
-- severity: warning
-- for: 5m
select batch.id, batch.budget_usd, sum(review.cost_usd) as spent_usd
from review_batch batch
left join review on review.batch_id = batch.id
where batch.status = 'BUDGET_EXHAUSTED'
group by batch.id
having (batch.targets_left > 0
        and count(review.cost_usd) = count(review.id)
        and coalesce(sum(review.cost_usd), 0) >= batch.budget_usd) is not true
