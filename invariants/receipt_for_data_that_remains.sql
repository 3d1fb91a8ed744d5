-- description: An erasure has a receipt for a store that still holds the person's data.
-- severity: critical
-- for: 1m
select request.id, held.store
from person_data_request request
join (select account_id, 'comments' as store from comment
      union select account_id, 'search' from search_entry) held using (account_id)
where request.receipts ? held.store
