-- description: Two running jobs share a lock.
select lock from procrastinate_jobs where status = 'doing' and lock is not null group by lock having count(*) > 1
