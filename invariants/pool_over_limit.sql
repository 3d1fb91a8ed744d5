-- description: A pool has more active permits than its limit.
-- severity: critical
-- for: 1m
select pool.name, pool.max_active, count(*) as active
from llm_call_permit permit
join llm_pool pool on pool.name = permit.pool
where permit.state = 'ACTIVE'
group by pool.name
having count(*) > pool.max_active
