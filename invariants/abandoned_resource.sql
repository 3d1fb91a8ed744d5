-- description: The last connection left a provider's resource, and nobody asked for its removal.
-- severity: warning
-- for: 5m
select resource
from connection join connection_audit on connection_id = connection.id and new_state = 'ACTIVE'
where resource not in (select resource from resource_removal)
group by resource
having bool_and(connection.state = 'UNINSTALLED')
