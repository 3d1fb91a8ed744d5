-- description: An at-most-once action may have been sent more than once.
-- severity: critical
-- for: 0s
select action.id, count(*) as writes
from agent_action action
join agent_action_write write on write.action_id = action.id
where action.at_most_once
group by action.id
having count(*) > 1
