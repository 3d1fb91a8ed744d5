-- description: An ended scan has no frozen report, or withheld items that it should have left listed.
-- severity: warning
-- for: 5m
select id, status
from review
where kind = 'SCAN' and completed_at is not null
  and (report is null or exists (select from review_item where review_id = review.id and state = 'WITHHELD'))
