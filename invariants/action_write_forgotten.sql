-- description: An action may have had an effect, yet it has lost its stamp or is reported as never carried out.
-- severity: critical
-- for: 0s
select action.id, action.state, action.stop_reason
from agent_action action
join agent_action_write write on write.action_id = action.id
where action.write_started_at is null or action.stop_reason in ('ATTEMPTS_EXHAUSTED', 'EXPIRED')
