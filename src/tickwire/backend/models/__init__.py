"""What the backend and its clients say to each other. Times are Unix seconds."""
