"""The games that `tickwire demo` plays."""
