"""What a game subclasses, and the state and rules that every mode shares."""
