----------------------------- MODULE AtMostOnce -----------------------------
(* The lease on an agent's action, whose write to the outside world must never
   be sent twice. Read Lease.tla first: it explains the notation.

   A holder commits a stamp, and only then makes the call. If its lease runs
   out after the stamp, nobody can tell whether the call went out. *)
EXTENDS Naturals

CONSTANTS MaxAttempts,
          Fenced      \* FALSE: a claim takes over a stamped action, and wipes the stamp

VARIABLES state,
          epoch,      \* counts claims; each holder remembers the one it got
          lapsed,     \* the lease has run out
          stamped,    \* a write has begun
          writes      \* the epochs whose call may have had an effect
vars == <<state, epoch, lapsed, stamped, writes>>

Init == state = "ADMITTED" /\ epoch = 0 /\ lapsed = FALSE /\ stamped = FALSE /\ writes = {}

Holders == 1..epoch
Holds(e) == state = "EXECUTING" /\ e = epoch

Claim == /\ \/ state = "ADMITTED"
            \/ lapsed /\ epoch < MaxAttempts /\ (Fenced => ~stamped)
         /\ state' = "EXECUTING" /\ epoch' = epoch + 1 /\ lapsed' = FALSE /\ stamped' = FALSE
         /\ UNCHANGED writes

BeginWrite(e) == /\ Holds(e) /\ ~lapsed /\ ~stamped
                 /\ stamped' = TRUE /\ writes' = writes \cup {e}
                 /\ UNCHANGED <<state, epoch, lapsed>>

Close(end) == state' = end /\ lapsed' = FALSE /\ UNCHANGED <<epoch, stamped, writes>>

(* The holder knows that the call worked, so its word counts even when late. *)
Finish(e) == Holds(e) /\ stamped /\ Close("DONE")

(* The holder can prove that nothing was written. *)
Retry(e) == /\ Holds(e) /\ writes' = {} /\ lapsed' = FALSE /\ UNCHANGED epoch
            /\ IF epoch < MaxAttempts THEN state' = "ADMITTED" /\ stamped' = FALSE
                                      ELSE state' = "FAILED" /\ UNCHANGED stamped

TimePasses == lapsed' = (state = "EXECUTING") /\ UNCHANGED <<state, epoch, stamped, writes>>

Reap == /\ lapsed /\ (stamped \/ epoch = MaxAttempts)
        /\ Close(IF stamped THEN "UNCERTAIN" ELSE "FAILED")

Next == \/ Claim \/ TimePasses \/ Reap
        \/ \E e \in 1..MaxAttempts : BeginWrite(e) \/ Finish(e) \/ Retry(e)

(* Time, claims and the reaper are fair. Holders may die. *)
Spec == /\ Init /\ [][Next]_vars
        /\ WF_vars(TimePasses) /\ WF_vars(Claim) /\ WF_vars(Reap)

(* \A means "for all". *)
SentAtMostOnce == \A a, b \in writes : a = b
FailedMeansUnsent == state = "FAILED" => writes = {}

ActionEnds == <>(state \in {"DONE", "UNCERTAIN", "FAILED"})
=============================================================================
