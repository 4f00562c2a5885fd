"""Handshake, packets, acks and channels. Time and randomness are arguments."""
