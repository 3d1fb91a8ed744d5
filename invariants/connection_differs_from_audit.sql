-- description: A connection's state, reason and generation are not those that its audited transitions give.
-- severity: warning
-- for: 5m
select connection.id, connection.state, connection.state_reason, connection.generation
from connection
left join lateral (
    select new_state, reason, count(*) over () as transitions
    from connection_audit
    where connection_id = connection.id and new_state is not null
    order by id desc limit 1
) last on true
where (connection.state, connection.state_reason, connection.generation)
      is distinct from (coalesce(last.new_state, 'PENDING'), last.reason, coalesce(last.transitions, 0))
