------------------------------- MODULE Lease -------------------------------
(* The lease on one agent run: claim, renew, expiry, the reaper, and a holder
   that wakes up after a pause. AtMostOnce.tla adds a write to the outside.

   New to TLA+? A state gives each variable a value. An action is a formula on
   two states: x is the value before the step, and x' the value after it. The
   action is enabled where its lines without a prime hold. Read /\ as "and",
   \/ as "or", ~ as "not", # as "differs from", and \E as "for some". TLC tries
   every order of enabled actions. *)
EXTENDS Naturals

CONSTANTS MaxRetries,
          Fenced      \* FALSE: ending a run does not compare the epoch

VARIABLES state,
          epoch,      \* counts claims; each holder remembers the one it got
          retries,
          due,        \* the wait before a retry is over
          lapsed,     \* the lease has run out
          outputs,    \* the epochs whose holder has stored output
          endedBy     \* the epoch of the holder that ended the run, or 0
vars == <<state, epoch, retries, due, lapsed, outputs, endedBy>>

Init == /\ state = "QUEUED" /\ epoch = 0 /\ retries = 0 /\ due = TRUE
        /\ lapsed = FALSE /\ outputs = {} /\ endedBy = 0

(* Anyone who ever held the lease may act at any time. That is all it takes to
   model a pause: holder e does nothing for a while, and then goes on. *)
Holders == 1..epoch
Holds(e) == state = "LEASED" /\ e = epoch

Claim == /\ state = "QUEUED" /\ due
         /\ state' = "LEASED" /\ epoch' = epoch + 1
         /\ UNCHANGED <<retries, due, lapsed, outputs, endedBy>>

(* The model has no clock, so a renewal changes nothing in it. What matters is
   when it is allowed: a lapsed lease belongs to the reaper. *)
Renew(e) == Holds(e) /\ ~lapsed /\ UNCHANGED vars

Write(e) == /\ Holds(e) /\ ~lapsed
            /\ outputs' = outputs \cup {e}
            /\ UNCHANGED <<state, epoch, retries, due, lapsed, endedBy>>

End(e) == /\ state = "LEASED" /\ e \in Holders /\ (Fenced => e = epoch)
          /\ state' = "ENDED" /\ lapsed' = FALSE /\ endedBy' = e
          /\ UNCHANGED <<epoch, retries, due, outputs>>

(* Enough time for a lease to run out, and for a wait to end. *)
TimePasses == /\ lapsed' = (state = "LEASED") /\ due' = TRUE
              /\ UNCHANGED <<state, epoch, retries, outputs, endedBy>>

Retry == /\ retries < MaxRetries /\ retries' = retries + 1
         /\ state' = "QUEUED" /\ due' = FALSE /\ lapsed' = FALSE /\ outputs' = {}
         /\ UNCHANGED <<epoch, endedBy>>

Requeue(e) == Holds(e) /\ Retry

(* The reaper queues a run again while it has retries left, and then ends it. *)
Reap == lapsed /\ Retry
GiveUp == /\ lapsed /\ retries = MaxRetries
          /\ state' = "ENDED" /\ lapsed' = FALSE
          /\ UNCHANGED <<epoch, retries, due, outputs, endedBy>>

Next == \/ Claim \/ TimePasses \/ Reap \/ GiveUp
        \/ \E e \in 1..MaxRetries + 1 : Renew(e) \/ Write(e) \/ Requeue(e) \/ End(e)

(* Fairness. WF says: an action that stays enabled is taken in the end. Time,
   claims and the reaper are fair. Holders are not, since they may die. *)
Spec == /\ Init /\ [][Next]_vars
        /\ WF_vars(TimePasses) /\ WF_vars(Claim) /\ WF_vars(Reap \/ GiveUp)

(* Safety: these hold in every state. *)
OnlyTheHolderEnds == endedBy \in {0, epoch}
NoOutputOfLostLease == outputs \subseteq {epoch}

(* Liveness: <> means "at some time". *)
RunEnds == <>(state = "ENDED")
=============================================================================
