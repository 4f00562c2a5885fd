"""Peer to peer: meeting, exchanging turns, and agreeing on who has gone."""
