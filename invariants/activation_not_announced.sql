-- description: A connection entered or left ACTIVE without the durable event that tells other modules.
-- severity: warning
-- for: 5m
select connection.id, connection.state
from connection
left join outbox on subject_id = connection.id and topic in ('CONNECTION_ACTIVATED', 'CONNECTION_DEACTIVATED')
group by connection.id
having count(*) filter (where topic = 'CONNECTION_ACTIVATED') - count(*) filter (where topic = 'CONNECTION_DEACTIVATED')
       <> (connection.state = 'ACTIVE')::int
