"""The player's side: links to servers, clocks, prediction, and the view that a game draws."""
