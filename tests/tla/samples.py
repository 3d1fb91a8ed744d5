"""Small models that have no mapping: each is the body of a module, and its configuration."""

COUNTER = """EXTENDS Naturals, Sequences, TLC
VARIABLE x
Init == x = 0
Up == x < 3 /\\ x' = x + 1
Wrap == x = 3 /\\ x' = 1
Idle == x = 9 /\\ x' = 0
Next == Up \\/ Wrap \\/ Idle
Spec == Init /\\ [][Next]_x /\\ WF_x(Next)
"""
SPEC = "SPECIFICATION Spec\n"
STOPS = "INIT Init\nNEXT Up\n"
ENDLESS = ("EXTENDS Naturals\nVARIABLE x\nInit == x = 0\nNext == x' = x + 1\n", "INIT Init\nNEXT Next\n")

PLUSCAL = """EXTENDS Naturals
(* --algorithm Count { variable n = 0; { a: while (n < 2) { n := n + 1 } } } *)
\\* BEGIN TRANSLATION
VARIABLES n, pc
vars == << n, pc >>
Init == n = 0 /\\ pc = "a"
a == /\\ pc = "a"
     /\\ IF n < 2 THEN n' = n + 1 /\\ pc' = "a" ELSE pc' = "Done" /\\ n' = n
Terminating == pc = "Done" /\\ UNCHANGED vars
Next == a \\/ Terminating
Spec == Init /\\ [][Next]_vars /\\ WF_vars(Next)
Termination == <>(pc = "Done")
\\* END TRANSLATION
"""
TABLE = """EXTENDS Naturals
CONSTANT Workers
VARIABLES held, log
Init == held = [w \\in Workers |-> [n |-> 0, note |-> "née"]] /\\ log = "same"
Take(w) == held' = [held EXCEPT ![w].n = @ + 1] /\\ UNCHANGED log
Next == \\E w \\in Workers : Take(w)
Few == \\A w \\in Workers : held[w].n < 2
"""

SOUND = {
    "Counter": (COUNTER + "Small == x < 4\nReturns == []<>(x = 3)\n", SPEC + "INVARIANT Small\nPROPERTY Returns\n"),
    "Extends": ("EXTENDS Counter\nC == INSTANCE Part WITH y <- x\nFine == C!Natural\n", SPEC + "INVARIANT Fine\n"),
    "Count": (PLUSCAL, SPEC + "PROPERTY Termination\n"),
    "Stops": (COUNTER + "Shown == [y |-> x]\n", STOPS + "CHECK_DEADLOCK\n  FALSE \\* it ends\nALIAS Shown\n"),
    "Expected": (COUNTER + "Tiny == x < 2\n", "\\* expect: Tiny\n" + SPEC + "INVARIANT Tiny\n"),
}
BROKEN = {
    "Invariant": (TABLE, "INIT Init NEXT Next CONSTANT Workers = {w1, w2} INVARIANT Few"),
    "AtStart": (COUNTER + "Positive == x > 0\n", SPEC + "INVARIANT Positive\n"),
    "Nameless": (COUNTER + "Both == [](x < 9) /\\ [](x < 2)\n", SPEC + "PROPERTY Both\n"),
    "Deadlock": (COUNTER, STOPS),
    "Assume": (COUNTER + "ASSUME 1 > 2\n", SPEC),
    "Assert": (COUNTER + 'Checked == Up /\\ Assert(x < 1, "too far")\n', "INIT Init NEXT Checked"),
    "Property": (COUNTER + "Grows == [][x' > x]_x\n", SPEC + "PROPERTY Grows\n"),
    "Lasso": (COUNTER + "Rests == <>[](x = 3)\n", SPEC + "PROPERTY Rests\n"),
    "Stutter": (COUNTER + "Unfair == Init /\\ [][Next]_x\nEnds == <>(x = 3)\n", "SPECIFICATION Unfair PROPERTY Ends"),
    "NotBroken": (COUNTER + "Small == x < 4\n", "\\* expect: Small\n" + SPEC + "INVARIANT Small\n"),
    "Another": (COUNTER + "A == x < 3\nB == x < 1\n", "\\* expect: A\n" + SPEC + "INVARIANTS A B\n"),
}
UNDECIDED = {
    "Syntax": (COUNTER + "Bad == (x\n", SPEC),
    "Unknown": (COUNTER + "Bad == y\n", SPEC),
    "Config": (COUNTER, SPEC + "INVARIANT Missing\n"),
    "Evaluation": (COUNTER + "Bad == x' = Head(<<>>)\n", "INIT Init NEXT Bad"),
    "NoStart": (COUNTER + "None == x \\in {}\n", "INIT None NEXT Next"),
    "Blank": (COUNTER, ""),
}


def files(models):
    found = {"statefence.toml": ""}
    for name, (body, config) in models.items():
        found |= {f"tla/{name}.tla": f"---- MODULE {name} ----\n{body}====\n", f"tla/{name}.cfg": config}
    return found
