"""The backend itself. Instances keep nothing of their own, and share only the database."""
