------------------------------- MODULE Writer -------------------------------
(* Runs of a blue/green writer on one destination: the single-flight lock, the
   steal, the swap, an abort and a crash. Read Lease.tla first: it explains the
   notation.

   Each run builds a collection of its own, and its commit makes that the live
   one. A run that was only slow may have lost its lock by then. *)
EXTENDS Naturals, Sequences

CONSTANTS MaxRuns,
          Fenced         \* FALSE: a run that lost its lock can still swap

VARIABLES runs,          \* a sequence: runs[r] is the state of the r-th run
          lock,          \* the run that holds it, or 0
          lapsed,        \* the lock's lease has run out
          crashed,       \* the holder's process is gone
          collections,   \* the runs whose collection exists
          live           \* the run whose collection readers see, or 0
vars == <<runs, lock, lapsed, crashed, collections, live>>

Init == runs = <<>> /\ lock = 0 /\ lapsed = FALSE /\ crashed = FALSE /\ collections = {} /\ live = 0

Runs == 1..Len(runs)
Holds(r) == lock = r /\ ~crashed
HandTo(r) == lock' = r /\ lapsed' = FALSE /\ crashed' = FALSE
(* EXCEPT gives the same sequence with one value changed. *)
Ended(how) == IF lock = 0 THEN runs ELSE [runs EXCEPT ![lock] = how]

(* Opening steals a lapsed lock first. *)
Open == /\ Len(runs) < MaxRuns /\ (lock = 0 \/ lapsed)
        /\ runs' = Append(Ended("LOST"), "OPEN") /\ HandTo(Len(runs) + 1)
        /\ collections' = (collections \ {lock}) \cup {Len(runs) + 1}
        /\ UNCHANGED live

(* A write renews the lease, so a busy run is not robbed. *)
Write(r) == Holds(r) /\ lapsed' = FALSE /\ UNCHANGED <<runs, lock, crashed, collections, live>>

(* The swap drops every other collection. *)
Commit(r) == /\ \/ Holds(r) /\ runs' = Ended("COMMITTED") /\ HandTo(0)
                \/ ~Fenced /\ r \in Runs /\ runs[r] = "LOST" /\ UNCHANGED <<runs, lock, lapsed, crashed>>
             /\ live' = r /\ collections' = {r}

Drop(how) == runs' = Ended(how) /\ HandTo(0) /\ collections' = collections \ {lock} /\ UNCHANGED live

Abort(r) == Holds(r) /\ Drop("ABORTED")
Steal == lapsed /\ Drop("LOST")

(* The database cannot tell a crash from a pause. *)
Crash == lock # 0 /\ ~crashed /\ crashed' = TRUE /\ UNCHANGED <<runs, lock, lapsed, collections, live>>

TimePasses == lapsed' = (lock # 0) /\ UNCHANGED <<runs, lock, crashed, collections, live>>

Next == \/ Open \/ Steal \/ Crash \/ TimePasses
        \/ \E r \in 1..MaxRuns : Write(r) \/ Commit(r) \/ Abort(r)

(* Time and the steal are fair, and a run that does not crash ends. *)
Spec == /\ Init /\ [][Next]_vars /\ WF_vars(TimePasses) /\ WF_vars(Steal)
        /\ \A r \in 1..MaxRuns : WF_vars(Commit(r) \/ Abort(r))

In(state) == {r \in Runs : runs[r] = state}
SingleFlight == In("OPEN") = {lock} \ {0}
LiveIsLastCommit == live \in In("COMMITTED") \cup {0} /\ \A r \in In("COMMITTED") : r <= live
NoOrphan == collections = {lock, live} \ {0}

(* ~> means "leads to". *)
LockIsFreed == \A r \in 1..MaxRuns : lock = r ~> lock # r
=============================================================================
