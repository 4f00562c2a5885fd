"""Measures how well lag is hidden: a game, over each link, with each technique on and off."""
