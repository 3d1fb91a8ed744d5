-- description: Two jobs of one group are active.
select group_key from saq_jobs where status = 'active' and group_key is not null group by group_key having count(*) > 1
