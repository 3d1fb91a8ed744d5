----------------------------- MODULE Generation -----------------------------
(* A connection that is disconnected and reconnected while a sync is fetching.
   Read Lease.tla first: it explains the notation.

   A reconnect reuses the row, so "is it ACTIVE?" cannot tell this lifetime
   from the last one. Each change of state raises the generation, and a sync
   stores what it fetched only in the generation in which it began. *)
EXTENDS Naturals, TLC

CONSTANTS MaxGeneration, MaxSyncs,
          Fenced         \* FALSE: a sync asks only whether the connection is active

VARIABLES state,
          generation,
          connectedAt,   \* the generation in which this lifetime began
          removing,      \* the provider has yet to confirm the last disconnect
          syncs,         \* how many have begun
          began,         \* the generation of the sync under way, or 0
          items          \* the generations of the syncs whose items are stored
worker == <<syncs, began>>
connection == <<state, generation, connectedAt, removing>>
vars == <<connection, worker, items>>

Init == /\ state = "PENDING" /\ generation = 0 /\ connectedAt = 0 /\ removing = FALSE
        /\ syncs = 0 /\ began = 0 /\ items = {}

InBound == generation < MaxGeneration
Move(from, to) == /\ InBound /\ state \in from
                  /\ state' = to /\ generation' = generation + 1
                  /\ UNCHANGED worker

Connect == /\ ~removing /\ Move({"PENDING", "UNINSTALLED"}, "ACTIVE")
           /\ connectedAt' = generation + 1 /\ UNCHANGED <<removing, items>>

Suspend == Move({"ACTIVE"}, "SUSPENDED") /\ UNCHANGED <<connectedAt, removing, items>>
Resume == Move({"SUSPENDED"}, "ACTIVE") /\ UNCHANGED <<connectedAt, removing, items>>

(* A disconnect erases what was synced. *)
Disconnect == /\ Move({"PENDING", "ACTIVE", "SUSPENDED"}, "UNINSTALLED")
              /\ items' = {} /\ removing' = (state # "PENDING") /\ UNCHANGED connectedAt

ConfirmRemoval == /\ removing /\ removing' = FALSE
                  /\ UNCHANGED <<state, generation, connectedAt, worker, items>>

Begin == /\ state = "ACTIVE" /\ began = 0 /\ syncs < MaxSyncs
         /\ began' = generation /\ syncs' = syncs + 1
         /\ UNCHANGED <<connection, items>>

Current == IF Fenced THEN began = generation ELSE state = "ACTIVE"

Store == /\ began # 0 /\ Current
         /\ items' = items \cup {began} /\ began' = 0
         /\ UNCHANGED <<connection, syncs>>

(* Late work is thrown away, and not tried again. *)
Discard == began # 0 /\ ~Current /\ began' = 0 /\ UNCHANGED <<connection, syncs, items>>

Next == Connect \/ Suspend \/ Resume \/ Disconnect \/ ConfirmRemoval \/ Begin \/ Store \/ Discard

(* The worker and the provider are fair. Nobody has to connect or disconnect. *)
Spec == Init /\ [][Next]_vars /\ WF_vars(Store \/ Discard) /\ WF_vars(ConfirmRemoval)

NoLateWork == \A g \in items : g >= connectedAt
ErasedOnDisconnect == state = "UNINSTALLED" => items = {}

(* ~> means "leads to". *)
SyncEnds == began # 0 ~> began = 0
=============================================================================
