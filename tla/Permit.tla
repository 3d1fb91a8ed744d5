------------------------------- MODULE Permit -------------------------------
(* A pool of permits for calls to a language model: its limit, the heartbeat,
   and the prune. Read Lease.tla first: it explains the notation.

   A permit whose heartbeat has stopped is stale. It keeps its place until a
   prune closes it, so that every place has exactly one owner. *)
EXTENDS Naturals, FiniteSets

CONSTANTS Requests, Limit,
          Fenced    \* FALSE: a grant takes the place of a stale permit that is still active

Permits == 1..Requests

VARIABLES state,    \* a function: state[p] is the state of permit p
          stale     \* the active permits whose heartbeat is overdue
vars == <<state, stale>>

Init == state = [p \in Permits |-> "WAITING"] /\ stale = {}

Active == {p \in Permits : state[p] = "ACTIVE"}
Counted == IF Fenced THEN Active ELSE Active \ stale

(* One step, since the code counts and grants under a lock on the pool.
   EXCEPT gives the same function with one value changed. *)
Grant(p) == /\ state[p] = "WAITING" /\ Cardinality(Counted) < Limit
            /\ state' = [state EXCEPT ![p] = "ACTIVE"]
            /\ UNCHANGED stale

(* A stale permit cannot come back, even before it is pruned. *)
Heartbeat(p) == p \in Active \ stale /\ UNCHANGED vars

Close(some) == /\ state' = [p \in Permits |-> IF p \in some THEN "CLOSED" ELSE state[p]]
               /\ stale' = stale \ some

Release(p) == p \in Active /\ Close({p})
Prune == stale # {} /\ Close(stale)

TimePasses == stale' = Active /\ UNCHANGED state

Next == \/ TimePasses \/ Prune
        \/ \E p \in Permits : Grant(p) \/ Heartbeat(p) \/ Release(p)

(* Time, the prune and each waiting worker are fair. A holder may die. *)
Spec == /\ Init /\ [][Next]_vars
        /\ WF_vars(TimePasses) /\ WF_vars(Prune) /\ \A p \in Permits : WF_vars(Grant(p))

WithinLimit == Cardinality(Active) <= Limit
OnlyActiveGoStale == stale \subseteq Active

(* ~> means "leads to". *)
EveryRequestIsServed == \A p \in Permits : state[p] = "WAITING" ~> state[p] = "ACTIVE"
=============================================================================
