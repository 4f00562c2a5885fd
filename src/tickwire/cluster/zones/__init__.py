"""One world over several servers: a zone's side, and a client's. None of it does any I/O.

All zones count the same ticks. Each owns the entities in its area, and has *ghosts* of those near
it. An entity changes hands in one message, which counts its *hops*. A zone runs under a lease with
a *fence* number, and what is sent under an old one is ignored.
"""
